"""Spares Python those steps of its shutdown that would have no effect.

With pandas loaded, collecting the garbage takes many times as long as a small program does. Its only effects are those of
finalizers, so it is left out if the program has made no object with one, and has left no file open. If the program has also
run to its end, and has no extension loaded, all that remains is to free memory, which the kernel does sooner.
"""

import atexit
import gc
import sys
from _weakref import CallableProxyType, ProxyType, ReferenceType
from io import FileIO
from os import _exit, listdir
from os.path import abspath

# A list of more objects than this could take a program over its memory limit.
MAX_ALLOCATED_BLOCKS = 1_000_000
# Listing the folder takes a descriptor too.
STANDARD_DESCRIPTORS = {"0", "1", "2", "3"}
# One is the loader's attribute, and the other the argument of getrefcount.
REFERENCES_TO_UNUSED_NAME = 2
# These callbacks of weak references only keep the books of a weak container or of an abstract class.
BOOKKEEPING_CALLBACKS = {("weakref", "remove"), ("_weakrefset", "_remove"), (None, "_destroy")}
FUNCTION_TYPES = (type(abspath), type(len))
# These read a class's own attributes, where getattr could run a metaclass's code.
bases_of = vars(type)["__mro__"].__get__
attributes_of = vars(type)["__dict__"].__get__


def has_callback_with_effects(reference: "ReferenceType[object]") -> bool:
    callback = reference.__callback__
    if callback is None:
        return False
    return type(callback) not in FUNCTION_TYPES or (callback.__module__, callback.__name__) not in BOOKKEEPING_CALLBACKS


def has_finalizer(kind: type) -> bool:
    """A weak proxy counts as having one, because its callback cannot be read."""
    return kind is ProxyType or kind is CallableProxyType or any("__del__" in attributes_of(base) for base in bases_of(kind))


def with_finalizers(objects: "list[object]") -> "list[object]":
    """Returns those of the objects that would run some code as they are freed."""
    # The types go by their ids, because a metaclass can define hashing too.
    types = {id(kind): kind for kind in map(type, objects)}
    finalized = {key for key, kind in types.items() if has_finalizer(kind)}
    references = {key for key, kind in types.items() if issubclass(kind, ReferenceType)}
    return [
        each
        for each in objects
        if id(type(each)) in finalized or (id(type(each)) in references and has_callback_with_effects(each))
    ]


def output_stream_ids() -> "tuple[int, int]":
    return id(sys.stdout), id(sys.stderr)


def is_output_written() -> bool:
    """Returns True if the streams have no buffer, and the program has replaced none of their methods."""
    return all(
        stream.write_through and type(stream.buffer) is FileIO and vars(stream).keys() == {"mode"}
        for stream in (sys.stdout, sys.stderr)
    )


def has_extension_loaded() -> bool:
    """An extension may have exit handlers of its own, and ctypes can load any library."""
    files = [vars(module).get("__file__") for module in sys.modules.values() if type(module) is type(sys)]
    return "_ctypes" in sys.modules or any(type(file) is str and file.endswith(".so") for file in files)


class QuickExit:
    def __init__(self) -> None:
        self.preloaded: "list[object]" = []
        self.young_marker: "list[object]" = []
        self.stream_ids = output_stream_ids()
        self.frozen_count = 0
        # From 3.13, code objects use this interned name, and hold no reference to the one that has_succeeded counts.
        self.main_file = sys.intern(abspath(sys.argv[0]))
        # Exit handlers that were there before ours must still run.
        self.may_end_process = sys.version_info >= (3, 13) and atexit._ncallbacks() == 0
        # Exit handlers run in reverse order, so this one follows the program's, and no tracer of the program's sees it.
        atexit.register(self.skip_what_is_safe)
        atexit.register(sys.settrace, None)
        atexit.register(sys.setprofile, None)

    def note_preloaded(self) -> None:
        """Call this last before the program arrives. What exists by then is not the program's."""
        gc.collect()
        self.preloaded = with_finalizers(gc.get_objects())
        self.young_marker = []
        self.stream_ids = output_stream_ids()
        self.frozen_count = gc.get_freeze_count()

    def skip_what_is_safe(self) -> None:
        try:
            if self.is_collection_invisible():
                if self.may_end_process and self.has_succeeded() and is_output_written() and not has_extension_loaded():
                    _exit(0)
                gc.freeze()
        except BaseException:
            # The program has changed something that the check needs, so Python shuts down in full.
            pass
        self.preloaded.clear()

    def has_succeeded(self) -> bool:
        """Returns True only if the exit code will be 0, which Python does not tell an exit handler.

        While the main file runs, its name is in `__file__`, in its loader, and held by the C function that runs it. Only the
        loader's reference outlasts a return, whereas SystemExit leaves all three. Any other exception sets `sys.last_value`.
        """
        names = vars(sys.modules["__main__"])
        loader = names["__loader__"]
        has_returned = "__file__" not in names and sys.getrefcount(loader.path) == REFERENCES_TO_UNUSED_NAME
        return has_returned and loader.path == self.main_file and not hasattr(sys, "last_value")

    def is_collection_invisible(self) -> bool:
        if gc.callbacks or gc.get_debug() or sys.getallocatedblocks() > MAX_ALLOCATED_BLOCKS:
            return False
        # Objects that the program has frozen cannot be listed.
        if gc.get_freeze_count() != self.frozen_count:
            return False
        # Python flushes only the present streams. One that has been replaced is flushed by its finalizer.
        if output_stream_ids() != self.stream_ids:
            return False
        # An extension's object can close a file, and so write to it, with no finalizer that shows.
        if not STANDARD_DESCRIPTORS.issuperset(listdir("/proc/self/fd")):
            return False
        # While the marker is in the youngest generation, so are all of the program's objects.
        young = gc.get_objects(0)
        objects = young if id(self.young_marker) in map(id, young) else gc.get_objects()
        preloaded = set(map(id, self.preloaded))
        return all(id(each) in preloaded for each in with_finalizers(objects))
