"""Refuses the imports of the caller's own code that its key's rules deny. What a library imports is not checked.

An import finder would never hear of a module that is already loaded, so this wraps the functions that import.
"""

import builtins
import importlib
import sys

from .origins import find_owner, is_callers_frame
from .rules import Rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

# No rule with a star denies these. The first two are no libraries, and pytest adds the others to each file of tests.
OWN_MODULES = ("__future__", "__main__", "builtins", "_pytest")
# Libraries start their helper processes with `python -c`, and with code that imports one of these.
PROCESS_HELPERS = (
    "multiprocessing.spawn",
    "multiprocessing.forkserver",
    "multiprocessing.resource_tracker",
    "joblib.externals.",
)
# Warnings and logging pass over a frame with these words in its file name, and so still name the line that imports.
WRAPPER_FILE = "<fumehood importlib._bootstrap>"

rules: "Rules | None" = None


def enforce(encoded_rules: str) -> None:
    """Replaces the rules that are in force. An empty text lifts them."""
    global rules
    is_first = rules is None
    rules = Rules(encoded_rules)
    if is_first:
        builtins.__import__ = wrap(builtins.__import__, target_of_import)
        importlib.__import__ = wrap(importlib.__import__, target_of_import)
        importlib.import_module = wrap(importlib.import_module, target_of_import_module)


def why_denied(name: str, is_certain: bool = True) -> "str | None":
    """Returns the words that follow those for the code, or None if the caller's code may import the module.

    Unless the import `is_certain` to happen now, a module that does not exist may yet become one of the caller's files.
    """
    module = name.partition(".")[0]
    pattern = rules.find_denial(module)
    if pattern is None:
        return None
    if "*" in pattern:
        owner = "caller" if module in OWN_MODULES else find_owner(module)
        if owner == "caller" or (owner is None and not is_certain):
            return None
    return rules.describe_denial(module, pattern)


def target_of_import(
    frame: "FrameType", name: object, globals: object = None, locals: object = None, fromlist: object = (), level: int = 0
) -> object:
    # C code imports in this form, from the frame of whoever called it. `datetime.strptime` loads `_strptime` that way.
    if type(fromlist) is list and not fromlist and globals is frame.f_globals and locals is globals:
        code = frame.f_code
        if "__import__" not in code.co_names or name not in code.co_consts:
            return None
    return name if level == 0 else None


def target_of_import_module(frame: "FrameType", name: object, package: object = None) -> object:
    return package if isinstance(name, str) and name.startswith(".") else name


def check(frame: "FrameType", name: object) -> None:
    if not isinstance(name, str) or rules.find_denial(name.partition(".")[0]) is None or not is_callers_frame(frame):
        return
    if name.startswith(PROCESS_HELPERS) and frame.f_back is None and frame.f_code.co_filename == "<string>":
        return
    reason = why_denied(name)
    if reason:
        raise ImportError(f"This code {reason}", name=name)


def wrap(original: "Callable[..., Any]", target_of: "Callable[..., object]") -> "Callable[..., Any]":
    """`target_of` takes the calling frame and the arguments, and returns the name to check, if there is one."""

    def checked(*arguments: "Any", **options: "Any") -> "Any":
        try:
            # C code may import with no Python frame below it.
            frame = sys._getframe().f_back
            if frame is not None:
                check(frame, target_of(frame, *arguments, **options))
            return original(*arguments, **options)
        except BaseException as error:
            inner = error.__traceback__.tb_next
            is_refusal = inner is not None and inner.tb_frame.f_globals is globals()
            error.with_traceback(None if is_refusal else inner)
            # From Python 3.11, a bare `raise` does not put this frame back in the traceback.
            raise

    checked.__code__ = checked.__code__.replace(co_filename=WRAPPER_FILE)
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(checked, attribute, getattr(original, attribute))
    return checked
