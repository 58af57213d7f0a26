"""Real requests: runs real_requests.py, which has the usage.

Python looks beside a script before it looks anywhere else. So when a library imports `requests`, meaning the HTTP
client, it finds this file, which then puts the client in its own place.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

if __name__ == "__main__":
    from real_requests import main

    main()
else:
    elsewhere = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    if (spec := PathFinder.find_spec(__name__, elsewhere)) is None:
        raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)
    sys.modules[__name__] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[__name__])
