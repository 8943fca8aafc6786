"""Makes a waiting interpreter a fork server. src/guest/native/fork.h says how a fork reaches its container."""

import os
import sys

import _fumehood_fork

# This is both the home folder and the folder for temporary files, so it is where libraries write as they are imported.
TMP = "/tmp"


def read_files() -> "list[tuple[str, int, bytes | None]]":
    """Returns the path, the mode and the content of all that is in TMP. A folder has no content, and precedes its files."""
    entries: "list[tuple[str, int, bytes | None]]" = []
    for folder, subfolders, files in os.walk(TMP):
        for name in subfolders + files:
            path = os.path.join(folder, name)
            if os.path.islink(path):
                raise OSError(f"{path} is a link")
            if name in subfolders:
                entries.append((path, os.stat(path).st_mode, None))
                continue
            with open(path, "rb") as file:
                entries.append((path, os.stat(path).st_mode, file.read()))
    # Each fork makes its own working directory.
    return [entry for entry in entries if entry[0] != os.getcwd()]


def write_files(entries: "list[tuple[str, int, bytes | None]]") -> None:
    for path, mode, content in entries:
        if content is None:
            os.mkdir(path, mode)
            continue
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            file.write(content)


def reseed_numpy() -> None:
    """`random` reseeds itself after a fork, and numpy does not."""
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random:
        numpy_random.seed()


def serve() -> None:
    """Returns in each fork, which is then like an interpreter that had started in the fork's container."""
    if len(sys._current_frames()) > 1:
        raise RuntimeError("A library has started a thread, which no fork would have.")
    files = read_files()
    _fumehood_fork.serve()
    write_files(files)
    reseed_numpy()
