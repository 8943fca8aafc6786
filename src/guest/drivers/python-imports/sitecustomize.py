"""Starts the check of the caller's imports. This folder is on PYTHONPATH only for a key that has rules for them."""

import os
import sys


def main() -> None:
    own_folder = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != own_folder]
    sys.path.insert(0, os.path.join(os.path.dirname(own_folder), "python"))
    try:
        import fumehood_imports
    finally:
        del sys.path[0]
    fumehood_imports.enforce(os.environ.get("FUMEHOOD_IMPORT_RULES", ""))

    # The image or the caller may have a sitecustomize too. If not, the ImportError goes on to `site`, which expects it.
    del sys.modules[__name__]
    __import__(__name__)


main()
