"""Writes frames between whatever else is written to stdout or stderr."""

import json
import os
import select
import threading

# With its header, a frame is under PIPE_BUF, so it is written whole or not at all.
PIECE_BYTES = 4000


class Channel:
    def __init__(self, fd: int, marker: str) -> None:
        # A copy, which still works after the code has closed or redirected the original.
        self._fd = os.dup(fd)
        self._marker = b"\xff" + marker.encode()
        self._new_lock()
        os.register_at_fork(after_in_child=self._new_lock)

    def send(self, record: "dict[str, object]") -> None:
        data = json.dumps(record, allow_nan=False, separators=(",", ":")).encode()
        if len(data) <= PIECE_BYTES:
            return self._frame(b"=", data)
        with self._lock:
            for at in range(0, len(data), PIECE_BYTES):
                kind = b"[" if at == 0 else b"-" if at + PIECE_BYTES < len(data) else b"]"
                self._frame(kind, data[at : at + PIECE_BYTES])

    def print(self, text: str, is_last: bool) -> None:
        # By characters, so that another thread's frame never lands inside one. The longest is an escaped surrogate.
        step = PIECE_BYTES if text.isascii() else PIECE_BYTES // 6
        for at in range(0, len(text) or 1, step):
            kind = b"t" if is_last and at + step >= len(text) else b"T"
            self._frame(kind, text[at : at + step].encode(errors="backslashreplace"))

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    def _frame(self, kind: bytes, payload: bytes) -> None:
        frame = b"%b%b%04x%b" % (self._marker, kind, len(payload), payload)
        while frame:
            try:
                frame = frame[os.write(self._fd, frame) :]
            except BlockingIOError:
                # A child such as Node makes the pipe non-blocking for all who share it.
                select.select([], [self._fd], [])
