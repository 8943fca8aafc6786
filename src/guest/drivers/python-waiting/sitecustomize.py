"""Pauses `python3 main.py` before it opens main.py, so that Python can be started before the program arrives.

Afterwards it removes every trace of itself. It leaves nothing of its own in sys.modules, so that the program
finds the same modules as in a new process. In a fork server, it is each fork that pauses.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Callable, TypeVar

    T = TypeVar("T")

GATE_FD = 3
READY_FD = 4


def remove_from_search_path() -> None:
    """Takes this folder off the search path, so that the image's own sitecustomize can be imported."""
    own_folder, _, os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].partition(":")
    sys.path.remove(own_folder)
    sys.path_importer_cache.pop(own_folder, None)
    del sys.modules[__name__]


def import_unseen(name: str) -> "ModuleType":
    """Imports one of our modules, and takes it out of sys.modules again, with all that it has imported."""
    loaded_before = set(sys.modules)
    module = __import__(name)
    for other in set(sys.modules) - loaded_before:
        del sys.modules[other]
    return module


def exit_on_error(step: "Callable[[], T]") -> "T":
    """Python would print the error and go on to main.py, which must not run before the worker resumes it."""
    try:
        return step()
    except BaseException as error:
        os.write(2, repr(error).encode())
        os._exit(1)


def wait_for_program() -> None:
    """Tells the worker which packages are loaded, and then blocks until the worker sends the program's inputs.

    The inputs are NUL-separated fields: the number of arguments, the arguments, and then a NAME=value pair for each
    variable.
    """
    os.write(READY_FD, "\n".join({name.partition(".")[0] for name in sys.modules}).encode())
    os.close(READY_FD)
    with open(GATE_FD, "rb", buffering=0) as gate:
        argument_count, *fields = gate.read().split(b"\0")
    arguments = [os.fsdecode(text) for text in fields[: int(argument_count)]]
    sys.argv += arguments
    getattr(sys, "orig_argv", []).extend(arguments)
    for variable in fields[int(argument_count) :]:
        name, _, os.environb[name] = variable.partition(b"=")


def call_just_before_main_file(step: "Callable[[], None]") -> None:
    """Puts `step` off until the rest of start-up is done, so that no program has to wait for that.

    The last thing that CPython does is to ask the path hooks whether the main file is an archive. Our hook says that it is not.
    """
    if sys.implementation.name != "cpython":
        step()
        return
    main_file = os.path.abspath(sys.argv[0])

    def hook(path: str) -> None:
        if os.path.abspath(path) != main_file:
            raise ImportError
        sys.path_hooks.remove(hook)
        step()

    sys.path_hooks.insert(0, hook)


def main() -> None:
    is_fork_server = os.environ.pop("FUMEHOOD_FORK_SERVER", None) is not None
    modules = os.environ.pop("FUMEHOOD_PRELOAD")
    os.set_inheritable(GATE_FD, False)
    if not is_fork_server:
        os.set_inheritable(READY_FD, False)
    fork_server = exit_on_error(lambda: import_unseen("fumehood_fork_server")) if is_fork_server else None
    quick_exit = exit_on_error(lambda: import_unseen("fumehood_quick_exit").QuickExit())

    def pause() -> None:
        quick_exit.note_preloaded()
        if fork_server:
            fork_server.serve()
        wait_for_program()
        # The key's rules for imports came with the program, too late for Python to load their check from PYTHONPATH.
        if "FUMEHOOD_IMPORT_RULES" in os.environ:
            __import__("fumehood_imports").enforce(os.environ["FUMEHOOD_IMPORT_RULES"])

    remove_from_search_path()
    try:
        # If the image has no sitecustomize of its own, the ImportError goes on to `site`, which expects it.
        __import__(__name__)
    finally:
        if modules:
            exit_on_error(lambda: [__import__(module) for module in modules.split(",")])
        call_just_before_main_file(lambda: exit_on_error(pause))


main()
