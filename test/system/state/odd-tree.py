"""Makes a tree with everything that is hard to save, or describes the writable folders exactly."""

import hashlib
import os
import socket
import stat
import sys

ROOTS = [b"/home/user", b"/workspace", b"/mnt/data", b"/tmp"]


def write(path, content=b"x", mode=0o644):
    with open(path, "wb") as file:
        file.write(content)
    os.chmod(path, mode)


def make():
    os.chdir("/home/user")
    os.makedirs("empty/also empty")
    for name in [b"new\nline", b"\xff\xfe not utf-8", "é😀".encode(), b"-rf", b" ", b"n" * 255, b"a.b", b"a-b", b"a"]:
        write(name, name)
    write("nothing", b"")
    write("large", os.urandom(9 * 2**20 + 1))
    write("zeros", bytes(300_000))
    write("setuid", mode=0o6755)
    write("/workspace/w", mode=0o600)
    write("/mnt/data/d", mode=0o444)
    write("/tmp/t")
    with open("sparse", "wb") as file:
        for offset in (5000, 2**20, 2**31):
            file.seek(offset)
            file.write(b"island")
        file.truncate(2**32 + 7)
    os.symlink("a", "link")
    os.symlink(b"/nowhere/\xff", b"broken")
    os.symlink("/etc", "/workspace/etc")
    os.mkfifo("fifo", 0o662)
    os.makedirs("closed/inner")
    write("closed/inner/secret", b"secret", 0o000)
    os.link("closed/inner/secret", "hard")
    os.link("large", "empty/../large too")
    for path in ["a", "empty", "/mnt/data"]:
        try:
            os.setxattr(path, "user.binary", b"\0\xff")
            os.setxattr(path, "user.empty", b"")
        except OSError:
            print("no xattrs", file=sys.stderr)
    os.makedirs("/".join(["deep"] * 300))
    os.utime("a", ns=(1_000_000_001, 1_234_567_890_123_456_789))
    os.utime("a.b", ns=(5, -1_500_000_000))
    os.utime("link", ns=(7, 99_000_000_007), follow_symlinks=False)
    os.utime("empty", ns=(3, 4))
    os.chmod("closed/inner", 0o000)
    os.chmod("closed", 0o1500)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("/tmp/socket")


def describe(path):
    info = os.lstat(path)
    if stat.S_ISSOCK(info.st_mode):
        return
    facts = [path, oct(info.st_mode)]
    # The top of a mount can be root's, and its times are then not the sandbox's to set.
    if path not in ROOTS:
        facts.append(info.st_mtime_ns)
    if stat.S_ISLNK(info.st_mode):
        return print(*facts, os.readlink(path))
    if stat.S_ISFIFO(info.st_mode):
        return print(*facts)
    is_closed = not os.access(path, os.R_OK)
    if is_closed:
        os.chmod(path, 0o700)
    try:
        facts += [(name, os.getxattr(path, name)) for name in sorted(os.listxattr(path)) if name.startswith("user.")]
    except OSError:
        pass
    if stat.S_ISDIR(info.st_mode):
        print(*facts)
        for name in sorted(os.listdir(path)):
            describe(path + b"/" + name)
    else:
        digest = hashlib.sha256()
        with open(os.open(path, os.O_RDONLY | os.O_NOATIME), "rb") as file:
            for offset in (0, 2**31 - 100) if info.st_size > 2**30 else (0,):
                file.seek(offset)
                digest.update(file.read(2**24))
        # gVisor ignores O_NOATIME, so there the reading above changes the time.
        accessed_ns = 0 if os.environ["IS_GVISOR"] == "true" else info.st_atime_ns
        print(*facts, accessed_ns, info.st_size, info.st_nlink, f"{info.st_blocks // 2048} MiB", digest.hexdigest())
    if is_closed:
        os.chmod(path, stat.S_IMODE(info.st_mode))


if sys.argv[1] == "make":
    make()
else:
    for root in ROOTS:
        describe(root)
