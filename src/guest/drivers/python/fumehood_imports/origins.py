"""Tells the caller's code from a library's, by where its file is."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import FrameType

DRIVERS_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
PACKAGE_FOLDERS = ("/site-packages/", "/dist-packages/", "/node_modules/")
LIBRARY_FOLDERS = (
    *("/usr/", "/opt/", "/etc/", "/bin/", "/lib/"),
    f"{DRIVERS_FOLDER}/",
    f"{os.path.dirname(os.__file__)}/",
    # An installed package has its commands in one of these.
    f"{sys.prefix}/bin/",
    f"{os.environ.get('HOME', '')}/.local/bin/",
)
# Many Dockerfiles put the project here.
PROJECT_FOLDER = "/usr/src/"
MAX_NESTED_STRINGS = 100


def is_library_file(path: str) -> bool:
    if path.startswith(LIBRARY_FOLDERS) and not path.startswith(PROJECT_FOLDER):
        return True
    return any(folder in f"/{path}" for folder in PACKAGE_FOLDERS)


def is_callers_frame(frame: "FrameType") -> bool:
    """Code from a string belongs to whoever runs it. In the main module it is the caller's, as a cell or `-c` is."""
    for _ in range(MAX_NESTED_STRINGS):
        file = frame.f_code.co_filename
        if file.startswith("<frozen "):
            return False
        if not file.startswith("<"):
            return not is_library_file(file)
        if frame.f_globals.get("__name__") == "__main__" or frame.f_back is None:
            break
        frame = frame.f_back
    return True


def find_spec(module: str) -> "ModuleSpec | None":
    specs = (finder.find_spec(module, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return next(filter(None, specs), None)


def find_owner(module: str) -> "str | None":
    """Returns "caller" or "library" for what an import of the top-level module would give, or None if there is none."""
    loaded = sys.modules.get(module)
    spec = find_spec(module) if loaded is None else getattr(loaded, "__spec__", None)
    if spec is None:
        # A loaded module with no spec was made in memory.
        return None if loaded is None else "caller"
    # A built-in module has no location, and a namespace package has only folders.
    places = [spec.origin] if spec.has_location else [f"{folder}/" for folder in spec.submodule_search_locations or ()]
    return "caller" if places and not any(map(is_library_file, places)) else "library"
