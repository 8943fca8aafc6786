"""Spares Python the collecting of garbage as it shuts down, whenever no program could tell.

With pandas loaded, that takes many times as long as a small program does. Its only effects are those of finalizers, so
it is left out if the program has made no object with one, and has left no file open. All else about the exit is Python's own.
"""

import atexit
import gc
import sys
from _weakref import ReferenceType
from os import listdir

# A list of more objects than this could take a program over its memory limit.
MAX_ALLOCATED_BLOCKS = 1_000_000
# Listing the folder takes a descriptor too.
STANDARD_DESCRIPTORS = {"0", "1", "2", "3"}
# Callbacks of weak references from these modules only keep a container's books.
BOOKKEEPING_MODULES = ("weakref", "_weakrefset")


def has_callback_with_effects(reference: "ReferenceType[object]") -> bool:
    callback = reference.__callback__
    if callback is None:
        return False
    module = getattr(callback, "__module__", "")
    is_of_abstract_class = module is None and callback.__name__ == "_destroy"
    return module not in BOOKKEEPING_MODULES and not is_of_abstract_class


def with_finalizers(objects: "list[object]") -> "list[object]":
    """Returns those of the objects that would run some code as they are freed."""
    types = set(map(type, objects))
    # A class's own attributes are read, because getattr could run a metaclass's code.
    finalized = {each for each in types if any("__del__" in vars(base) for base in each.__mro__)}
    references = {each for each in types if issubclass(each, ReferenceType)}
    suspects = finalized | references
    return [
        each for each in objects if type(each) in suspects and (type(each) in finalized or has_callback_with_effects(each))
    ]


def output_stream_ids() -> "tuple[int, int]":
    return id(sys.stdout), id(sys.stderr)


class QuickExit:
    def __init__(self) -> None:
        self.preloaded: "list[object]" = []
        self.statistics: "list[dict[str, int]]" = []
        self.stream_ids = output_stream_ids()
        # Exit handlers run in reverse order, so this one follows the program's, and no tracer of the program's sees it.
        atexit.register(self.skip_collection_if_safe)
        atexit.register(sys.settrace, None)
        atexit.register(sys.setprofile, None)

    def note_preloaded(self) -> None:
        """Call this last before the program arrives. What exists by then is not the program's."""
        gc.collect()
        self.preloaded = with_finalizers(gc.get_objects())
        self.statistics = gc.get_stats()
        self.stream_ids = output_stream_ids()

    def skip_collection_if_safe(self) -> None:
        try:
            if self.is_collection_invisible():
                gc.freeze()
        except BaseException:
            # The program has changed something that the check needs, so Python shuts down in full.
            pass
        self.preloaded.clear()

    def is_collection_invisible(self) -> bool:
        if gc.callbacks or gc.get_debug() or sys.getallocatedblocks() > MAX_ALLOCATED_BLOCKS:
            return False
        # Python flushes only the present streams. One that has been replaced is flushed by its finalizer.
        if output_stream_ids() != self.stream_ids:
            return False
        # An extension's object can close a file, and so write to it, with no finalizer that shows.
        if not STANDARD_DESCRIPTORS.issuperset(listdir("/proc/self/fd")):
            return False
        # Until there has been a collection, all of the program's objects are in the youngest generation.
        objects = gc.get_objects(0) if gc.get_stats() == self.statistics else gc.get_objects()
        preloaded = set(map(id, self.preloaded))
        return all(id(each) in preloaded for each in with_finalizers(objects))
