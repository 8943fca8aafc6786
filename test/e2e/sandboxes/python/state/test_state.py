"""Pauses, snapshots, forks and volumes. test/system/state/python.state.ts starts a deployment with two workers for these."""

import json
import os
import subprocess
import uuid

import e2b
import pytest
from e2b import SandboxState

from waiting import until


def drain(*args):
    subprocess.run([*json.loads(os.environ["TEST_FUMEHOOD"]), "drain", *args], check=True, capture_output=True)


@pytest.fixture
def switch_workers():
    """Starts a test on one worker. Calling it stores all that is there, and leaves only the other to take work."""
    first, second = os.environ["TEST_WORKERS"].split()
    drain("--cordon", second)

    def switch():
        drain("--cordon", first)
        drain("--uncordon", second)

    yield switch
    drain("--uncordon")


def output(sandbox, command):
    return sandbox.commands.run(command).stdout


def test_everything_comes_back_on_another_worker(sdk, create, switch_workers):
    volumes = sdk.named("Volume")
    volume = volumes.create(uuid.uuid4().hex)
    running = create(envs={"WORD": "kept"}, volume_mounts={"/mnt/shared": volume.name})
    paused = create()
    running.commands.run("echo own >file; echo mounted >/mnt/shared/file")
    paused.files.write("file", "paused")
    snapshot = paused.create_snapshot(name="from-python")
    assert paused.pause() and not paused.pause()
    switch_workers()

    assert output(running, "echo $WORD $FUMEHOOD_RESTORE_CAUSE; cat file /mnt/shared/file") == "kept moved\nown\nmounted\n"
    assert paused.get_info().state == SandboxState.PAUSED
    assert paused.connect().files.read("file") == "paused"
    assert create(snapshot.snapshot_id).files.read("file") == "paused"
    assert [each.snapshot_id for each in paused.list_snapshots().next_items()] == ["default/from-python:default"]
    assert sdk.Sandbox.delete_snapshot(snapshot.snapshot_id) and not sdk.Sandbox.delete_snapshot(snapshot.snapshot_id)
    assert volume.read_file("/file") == "mounted\n"
    running.kill()
    assert volumes.destroy(volume.volume_id)


def test_without_memory(create):
    sandbox = create(lifecycle={"on_timeout": {"action": "pause", "mode": "filesystem"}})
    sandbox.files.write("file", "kept")

    def time_out():
        sandbox.set_timeout(0)
        until(lambda: sandbox.get_info().state == SandboxState.PAUSED, lambda: "the pause")

    for pause, options in [(lambda: sandbox.pause(mode="filesystem"), {}), (sandbox.pause, {"on_resume": "reboot"}), (time_out, {})]:
        sandbox.commands.run("sleep 600", background=True).disconnect()
        pause()
        sandbox.connect(**options)
        assert sandbox.commands.list() == []
        assert output(sandbox, "echo $(<file) $FUMEHOOD_RESTORE_CAUSE") == "kept rebooted\n"


def test_forks(sdk, create):
    source = create()
    source.files.write("file", "shared")
    assert source.create_snapshot(mode="filesystem").names == []
    forks = [sdk.blocking(fork) for fork in source.fork(count=2, timeout=60)]
    forks[0].files.write("file", "changed")
    assert [each.files.read("file") for each in (source, *forks)] == ["shared", "changed", "shared"]
    assert all(fork.kill() for fork in forks)


def test_the_files_of_a_volume(sdk):
    volumes = sdk.named("Volume")
    name = uuid.uuid4().hex
    volume = volumes.connect(volumes.create(name).volume_id)
    assert name in [each.name for each in volumes.list()]
    assert volume.make_dir("/a/b", force=True, mode=0o750).mode == 0o750
    assert volume.write_file("/a/b/é", b"\0\xff", uid=1, gid=2).size == 2
    assert volume.read_file("/a/b/é", format="bytes") == b"\0\xff"
    assert [entry.path for entry in volume.list("/", depth=2)] == ["/a", "/a/b"]
    changed = volume.update_metadata("/a/b/é", uid=5, mode=0o600)
    assert (changed.uid, changed.gid, changed.mode) == (5, 2, 0o600)
    with pytest.raises(e2b.VolumeException, match="exists already"):
        volume.write_file("/a/b/é", "again")
    volume.remove("/a")
    assert not volume.exists("/a/b")
    assert volumes.destroy(volume.volume_id) and not volumes.destroy(volume.volume_id)
