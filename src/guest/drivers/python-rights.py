"""Prints all that decides what this process may do, as "name value" lines.

The proof of a fork server runs it in a fork and in a new interpreter, and demands the same lines from both.
"""

import os

PROBE = "/.fumehood/probe"
STATUS_FIELDS = "Umask PPid Uid Gid Groups SigBlk CapInh CapPrm CapEff CapBnd CapAmb NoNewPrivs Seccomp".split()


def read_own_file(name: str) -> str:
    with open(f"/proc/self/{name}") as file:
        return file.read()


def print_rights() -> None:
    status = dict(line.split(":", 1) for line in read_own_file("status").splitlines())
    for field in STATUS_FIELDS:
        print(field, status[field].split())
    for namespace in sorted(os.listdir("/proc/self/ns")):
        print(f"namespace:{namespace}", os.readlink(f"/proc/self/ns/{namespace}"))
    for name in ("cgroup", "limits", "oom_score_adj", "mountinfo"):
        print(name, repr(read_own_file(name)))
    for name, path in (("root", "/"), ("cwd", ".")):
        info = os.stat(path)
        print(name, info.st_dev, info.st_ino)
    print("descriptors", sorted(os.listdir("/proc/self/fd")))
    print("session", os.getsid(0) == os.getpid(), flush=True)


print_rights()
# The probe tries the system calls that the seccomp filters must refuse.
os.execv(PROBE, [PROBE, "refusals"])
