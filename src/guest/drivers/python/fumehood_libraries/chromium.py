"""Adapts kaleido, which draws plotly's figures in a Chromium of its own.

About one start of that Chromium in fifty never finishes on a busy machine: every thread goes to sleep before it has
said that it is ready. A start that uses no CPU any more is therefore ended, and made again.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

WATCHED_STARTS = 2
IDLE_SECONDS = 1.5
# The timers of a Chromium that sleeps can use this many clock ticks in that time.
IDLE_TICKS = 1


def adapt_kaleido(kaleido: ModuleType) -> None:
    scope = getattr(kaleido, "scope", None)
    if not scope:
        return
    # By default each drawing would first try to fetch MathJax from the network.
    scope.mathjax = None
    start = scope._ensure_kaleido

    def start_until_ready() -> None:
        for _ in range(WATCHED_STARTS):
            if start_unless_stuck(start, lambda: scope._proc and scope._proc.pid):
                return
            scope._proc.wait()
        start()

    scope._ensure_kaleido = start_until_ready


def start_unless_stuck(start: "Callable[[], None]", find_pid: "Callable[[], int | None]") -> bool:
    """Returns False if the start was stuck, and its processes were killed."""
    has_returned = threading.Event()
    was_stuck = threading.Event()

    def watch() -> None:
        earlier_ticks = 0
        while not has_returned.wait(IDLE_SECONDS):
            ticks_by_pid = ticks_of_tree(find_pid())
            ticks = sum(ticks_by_pid.values())
            if ticks_by_pid and abs(ticks - earlier_ticks) <= IDLE_TICKS and not has_returned.is_set():
                was_stuck.set()
                for pid in ticks_by_pid:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                return
            earlier_ticks = ticks

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        start()
    except ValueError:
        if not was_stuck.is_set():
            raise
    finally:
        has_returned.set()
        watcher.join()
    return not was_stuck.is_set()


def ticks_of_tree(root: "int | None") -> "dict[int, int]":
    """Returns the CPU time, in clock ticks, of the process and of each of its descendants."""
    parents: dict[int, int] = {}
    ticks: dict[int, int] = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            # The fields are counted from the end of the name, which may hold anything.
            fields = path.read_bytes().rpartition(b")")[2].split()
            pid = int(path.parent.name)
            parents[pid] = int(fields[1])
            ticks[pid] = int(fields[11]) + int(fields[12])
    tree = [root] if root in ticks else []
    for member in tree:
        tree.extend(pid for pid, parent in parents.items() if parent == member)
    return {pid: ticks[pid] for pid in tree}
