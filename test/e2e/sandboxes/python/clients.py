"""The sync and the async SDK behind one blocking interface, so that each test is written once.

Most methods differ only by `await`, and `Blocking` covers those. The few whose shapes differ have a method on each
client.
"""

import asyncio
import inspect
import threading
from contextlib import contextmanager

import e2b
import e2b_code_interpreter

from waiting import PATIENCE, until


class SyncClient:
    Sandbox = e2b.Sandbox
    Interpreter = e2b_code_interpreter.Sandbox

    def named(self, name, module=e2b):
        return getattr(module, name)

    def blocking(self, value):
        return value

    def close(self):
        pass

    def entered(self, sandbox):
        return sandbox

    def chunks(self, pieces):
        return iter(pieces)

    def read_stream(self, sandbox, path, **options):
        with sandbox.files.read(path, format="stream", **options) as stream:
            yield from stream

    def stream_input(self, commands_or_pty, pid, pieces):
        commands_or_pty.stream_input(pid, pieces)

    def open_terminal(self, create_or_connect, *args, **options):
        return SyncTerminal(create_or_connect(*args, **options))

    def watch(self, sandbox, path, **options):
        return PolledWatch(sandbox.files.watch_dir(path, **options))


class SyncTerminal:
    """The sync handle gives output only while it is being read."""

    def __init__(self, handle):
        self.handle = handle
        self.screen = bytearray()
        self._events = iter(handle)

    def expect(self, text):
        while text.encode() not in self.screen:
            event = next(self._events, None)
            assert event, f"The terminal ended without {text!r}: {self.screen!r}"
            self.screen += event[2]

    def wait(self):
        return self.handle.wait(on_pty=self.screen.extend)


class PolledWatch:
    def __init__(self, handle):
        self.stop = handle.stop
        self._handle = handle
        self._events = []

    def events(self):
        self._events += self._handle.get_new_events()
        return self._events


class AsyncClient:
    """Its loop has a thread of its own, so that streams go on between a test's calls as they do in an async program."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.Sandbox = self.named("Sandbox")
        self.Interpreter = self.named("Sandbox", e2b_code_interpreter)

    def named(self, name, module=e2b):
        return Blocking(self, getattr(module, f"Async{name}"))

    def call(self, function, *args, **options):
        async def on_loop():
            result = function(*args, **options)
            return await result if inspect.isawaitable(result) else result

        return self.blocking(asyncio.run_coroutine_threadsafe(on_loop(), self._loop).result())

    def blocking(self, value):
        """Wraps the SDK's objects that have async methods. Plain data is left as it is."""
        has_async_methods = any(
            inspect.iscoroutinefunction(member) for kind in type(value).__mro__ for member in vars(kind).values()
        )
        return Blocking(self, value) if has_async_methods else value

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    @contextmanager
    def entered(self, manager):
        value = manager.__aenter__()
        try:
            yield value
        finally:
            manager.__aexit__(None, None, None)

    async def chunks(self, pieces):
        for piece in pieces:
            yield piece

    def read_stream(self, sandbox, path, **options):
        with self.entered(sandbox.files.read(path, format="stream", **options)) as stream:
            while True:
                try:
                    yield stream.__anext__()
                except StopAsyncIteration:
                    return

    def stream_input(self, commands_or_pty, pid, pieces):
        with self.entered(commands_or_pty.stream_input(pid)) as stream:
            for piece in pieces:
                stream.send(piece)

    def open_terminal(self, create_or_connect, *args, **options):
        return AsyncTerminal(lambda on_data: create_or_connect(*args, on_data=on_data, **options))

    def watch(self, sandbox, path, **options):
        return StreamedWatch(sandbox, path, options)


class Blocking:
    def __init__(self, client, target):
        self._client = client
        self._target = target

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if callable(member):
            return lambda *args, **options: self._client.call(member, *args, **options)
        return self._client.blocking(member)


class AsyncTerminal:
    def __init__(self, open_with):
        self.screen = bytearray()
        self.handle = open_with(self.screen.extend)
        self.wait = self.handle.wait

    def expect(self, text):
        until(lambda: text.encode() in self.screen, lambda: f"{text!r} in {self.screen!r}")


class StreamedWatch:
    def __init__(self, sandbox, path, options):
        self._events = []
        self._failure = None
        handle = sandbox.files.watch_dir(path, self._events.append, self._ended, timeout=PATIENCE, **options)
        self.stop = handle.stop

    def _ended(self, failure):
        self._failure = failure

    def events(self):
        if self._failure:
            raise self._failure
        return list(self._events)
