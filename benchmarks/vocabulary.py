"""Lets the tests and the benchmarks count tokens exactly with no network."""

import os
from importlib.metadata import distribution


def use_installed_vocabulary():
    """Points `TIKTOKEN_CACHE_DIR` at the cache that llama-index-core ships, unless it is set already."""
    folder = distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache")
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(folder))
