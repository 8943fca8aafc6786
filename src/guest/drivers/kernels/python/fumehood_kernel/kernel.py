"""The main loop of a Python context. It runs one cell at a time, and reports the outcome as records."""

import contextlib
import json
import os
import signal
import site
import sys
from collections.abc import Iterator

from fumehood_libraries import output, viewers
from IPython.display import publish_display_data

from . import figures, streams
from .channel import Channel
from .errors import error_record
from .imports import screen_cell
from .shell import Shell


class Kernel:
    def __init__(self, out: Channel, err: Channel) -> None:
        self._out = out
        self._err = err
        self._pid = os.getpid()
        self._is_running = False
        self._requests = streams.redirect_standard_streams(out, err)
        self._shell = Shell.start(out)
        figures.install()
        output.publish = publish_display_data
        prepare_imports()
        # Child Python processes would otherwise buffer their output until they exit.
        os.environ.setdefault("PYTHONUNBUFFERED", "1")
        signal.signal(signal.SIGINT, self._interrupt)

    def serve(self) -> None:
        self._out.send({"type": "ready"})
        for line in self._requests:
            request = json.loads(line)
            with temporary_environment(request["env"]):
                self._run(request["code"], request["env"], request["count"])
            if os.getpid() != self._pid:
                # The cell's code forked, and this is the child, which must not go on as a second kernel.
                os._exit(0)
            self._out.send({"type": "end"})
            self._err.send({"type": "end"})

    def _run(self, code: str, env: "dict[str, str]", count: int) -> None:
        try:
            try:
                self._is_running = True
                self._out.send({"type": "begin"})
                refusal = screen_cell(code, env, self._shell.transform_cell)
                if refusal:
                    return self._out.send(refusal)
                self._shell.execution_count = count
                viewers.passing_images_shown = 0
                self._shell.run_cell(code, store_history=True)
                figures.show_all()
                # The cell's code may have replaced the kernel's streams with buffered ones.
                for stream in (sys.stdout, sys.stderr):
                    with contextlib.suppress(AttributeError, OSError, ValueError):
                        stream.flush()
            finally:
                self._is_running = False
        except BaseException as error:
            self._out.send(error_record(error))

    def _interrupt(self, *_: object) -> None:
        if self._is_running:
            raise KeyboardInterrupt


@contextlib.contextmanager
def temporary_environment(env: "dict[str, str]") -> Iterator[None]:
    before = {name: os.environ.get(name) for name in env}
    os.environ.update(env)
    yield
    for name, value in before.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def prepare_imports() -> None:
    """Makes the working directory importable, and also the packages that pip installs later.

    The user's package folder is created now, because Python skips a folder that is missing when it first looks.
    """
    user_packages = site.getusersitepackages()
    if site.ENABLE_USER_SITE and user_packages not in sys.path:
        with contextlib.suppress(OSError):
            os.makedirs(user_packages, exist_ok=True)
        system_packages = set(site.getsitepackages())
        position = next((index for index, path in enumerate(sys.path) if path in system_packages), len(sys.path))
        sys.path.insert(position, user_packages)
    sys.path.insert(0, "")
