"""Lets a package import the module behind each of its names only when that name is first used."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module


def lazy_names(
    package: str, homes: Mapping[str, Sequence[str]], submodules: Sequence[str] = ()
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Returns a package's `__getattr__` and `__dir__`. `homes` lists the names that each module of Retentive supplies.

    Type checkers cannot follow this, so the package also imports the names under `TYPE_CHECKING`.
    """
    home_of = {name: f"retentive.{home}" for home, names in homes.items() for name in names}
    loaded = vars(sys.modules[package])

    def get(name: str) -> object:
        if name in submodules:
            return import_module(f"{package}.{name}")
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}", name=name, obj=sys.modules[package])
        loaded[name] = getattr(import_module(home_of[name]), name)
        return loaded[name]

    return get, lambda: sorted({*loaded, *home_of, *submodules})
