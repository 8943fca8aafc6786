import uuid
from datetime import datetime, timedelta, timezone

import e2b
import pytest
from e2b import SandboxException, SandboxNotFoundException, SandboxQuery, SandboxState

from waiting import until

MIB = 2**20


def now():
    return datetime.now(timezone.utc)


def seconds_to_live(sandbox):
    info = sandbox.get_info()
    return (info.end_at - info.started_at).total_seconds()


def test_info_has_what_was_asked_for(sdk, create):
    before = now() - timedelta(milliseconds=1)
    sandbox = create(
        timeout=900,
        metadata={"user": "ünï"},
        secure=True,
        allow_internet_access=True,
        network={"allow_public_traffic": False, "mask_request_host": "localhost:${PORT}"},
    )
    info = sandbox.get_info()
    assert (info.sandbox_id, info.template_id, info.name) == (sandbox.sandbox_id, "bash", "bash")
    assert (info.state, info.metadata, info.memory_mb) == (SandboxState.RUNNING, {"user": "ünï"}, 256)
    assert before <= info.started_at <= now()
    assert seconds_to_live(sandbox) == pytest.approx(900, abs=0.1)
    assert info.allow_internet_access is False
    assert info.network == {"allow_public_traffic": False, "mask_request_host": "localhost:${PORT}"}
    assert (info.lifecycle["on_timeout"], info.lifecycle["auto_resume"]) == ("kill", False)
    assert info.volume_mounts == []
    assert sdk.Sandbox.get_info(sandbox.sandbox_id).started_at == info.started_at
    assert sandbox.get_host(3000) == f"3000-{sandbox.sandbox_id}.{info.sandbox_domain}"
    assert sandbox.traffic_access_token


def test_each_sdk_has_its_default_template(sandbox, interpreter):
    assert [each.get_info().template_id for each in (sandbox, interpreter)] == ["base", "code-interpreter-v1"]


def test_connect_reaches_it_through_the_other_api(sdk, sandbox, folder, crossed):
    sandbox.files.write(f"{folder}/kept", "state")
    again = sdk.Sandbox.connect(sandbox.sandbox_id, **crossed)
    assert again.envd_api_url != sandbox.envd_api_url
    assert again.is_running()
    result = again.commands.run("echo $(cat kept) $OF_SANDBOX $E2B_SANDBOX_ID", cwd=folder)
    assert result.stdout == f"state sandbox {sandbox.sandbox_id}\n"


def test_a_client_object_carries_its_own_settings(sdk, sandbox, crossed):
    bound = sdk.named("Sandbox", e2b.E2B(**crossed, http_version="1.1")).connect(sandbox.sandbox_id)
    assert bound.envd_api_url == crossed["sandbox_url"]
    assert bound.commands.run("echo bound").stdout == "bound\n"


def test_a_killed_sandbox_is_not_found(sdk, create, crossed):
    sandbox = create()
    assert sdk.Sandbox.kill(sandbox.sandbox_id, **crossed) is True
    assert (sandbox.is_running(), sandbox.kill()) == (False, False)
    for call in (
        sandbox.get_info,
        sandbox.connect,
        sandbox.pause,
        sandbox.get_metrics,
        lambda: sandbox.set_timeout(60),
        lambda: sandbox.set_paused_retention(60),
        lambda: sandbox.update_network({}),
        lambda: sdk.Sandbox.connect("never-was"),
    ):
        with pytest.raises(SandboxNotFoundException):
            call()
    for call in (
        sandbox.commands.list,
        lambda: sandbox.commands.run("true"),
        lambda: sandbox.commands.kill(2),
        lambda: sdk.stream_input(sandbox.commands, 2, ["x"]),
        lambda: sdk.open_terminal(sandbox.pty.create, e2b.PtySize(24, 80)),
        lambda: sandbox.files.read("a"),
        lambda: sandbox.files.write("a", "x"),
        lambda: sandbox.files.exists("a"),
        lambda: sdk.watch(sandbox, "."),
    ):
        with pytest.raises(e2b.SandboxNotRunningException):
            call()


def test_leaving_a_with_block_kills_it_and_cuts_off_what_follows_it(sdk, create):
    with sdk.entered(create()) as sandbox:
        command = sandbox.commands.run("sleep 1000", background=True, timeout=0)
        watch = sdk.watch(sandbox, ".")
    with pytest.raises(e2b.SandboxNotRunningException):
        command.wait()
    with pytest.raises(e2b.SandboxNotRunningException):
        until(watch.events)


def test_the_timeout_is_set_either_way_and_connect_only_lengthens_it(sdk, create):
    sandbox = create()
    assert seconds_to_live(sandbox) == pytest.approx(300, abs=0.1)
    sandbox.connect(timeout=5000)
    assert seconds_to_live(sandbox) >= 5000
    sandbox.connect(timeout=1)
    assert seconds_to_live(sandbox) >= 5000
    sdk.Sandbox.set_timeout(sandbox.sandbox_id, 1000)
    assert 1000 <= seconds_to_live(sandbox) < 5000
    with pytest.raises(SandboxException, match="86400 seconds at most"):
        sandbox.set_timeout(86_401)

    asked = now()
    sandbox.set_timeout(1)
    until(lambda: not sandbox.is_running())
    assert now() - asked > timedelta(seconds=0.99)
    with pytest.raises(SandboxNotFoundException):
        sandbox.get_info()


def test_a_pause_keeps_processes_until_a_connect(sdk, create, crossed):
    sandbox = create()
    command = sandbox.commands.run("read word; echo got $word", background=True, stdin=True, timeout=0)
    command.disconnect()
    assert [sandbox.pause(), sdk.Sandbox.pause(sandbox.sandbox_id), sandbox.beta_pause()] == [True, False, False]
    assert (sandbox.get_info().state, sandbox.is_running()) == (SandboxState.PAUSED, False)
    with pytest.raises(e2b.TimeoutException, match="It is paused"):
        sandbox.commands.run("true")
    with pytest.raises(SandboxException, match="is paused"):
        sandbox.set_timeout(60)

    resumed = sdk.Sandbox.connect(sandbox.sandbox_id, **crossed)
    assert resumed.get_info().state == SandboxState.RUNNING
    follower = resumed.commands.connect(command.pid)
    follower.send_stdin("it\n")
    assert follower.wait().stdout == "got it\n"
    assert sandbox.pause(mode="full", strict=True) is True
    assert sandbox.connect(on_resume="restore").is_running()


def test_it_pauses_at_its_timeout_if_asked_and_a_call_resumes_it(create):
    sandbox = create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    sandbox.files.write("kept", "state")
    sandbox.set_timeout(0)
    until(lambda: sandbox.get_info().state == SandboxState.PAUSED)
    assert sandbox.files.read("kept") == "state"
    info = sandbox.get_info()
    assert (info.state, info.lifecycle["on_timeout"], info.lifecycle["auto_resume"]) == ("running", "pause", True)


def test_a_paused_sandbox_expires_after_its_retention(sdk, create):
    sandbox = create(lifecycle={"paused_retention": 600})

    def retention():
        return sandbox.get_info().lifecycle["paused_retention"]

    assert (retention(), sandbox.get_info().paused_expires_at) == (600, None)
    before = now() - timedelta(milliseconds=1)
    sandbox.pause()
    assert before <= sandbox.get_info().paused_expires_at - timedelta(seconds=600) <= now()
    sandbox.set_paused_retention(None)
    assert retention() == 2_592_000
    with pytest.raises(SandboxException, match="2592000 seconds at most"):
        sandbox.set_paused_retention(2_592_001)

    sdk.Sandbox.set_paused_retention(sandbox.sandbox_id, 1)
    until(lambda: not sdk.Sandbox.list(SandboxQuery(state=[SandboxState.PAUSED])).next_items())
    with pytest.raises(SandboxNotFoundException):
        sandbox.connect()


def test_cpu_and_memory_are_as_asked(create):
    sandbox = create(cpu_count=1, memory_mb=384)
    info = sandbox.get_info()
    assert (info.cpu_count, info.memory_mb) == (1, 384)
    sample = until(sandbox.get_metrics)[0]
    assert (sample.cpu_count, sample.mem_total) == (1, 384 * MIB)
    # More than the template's 256 MiB fits, and more than was asked for does not.
    hold = "dd if=/dev/zero of=/dev/null count=1 iflag=fullblock bs={}M"
    assert sandbox.commands.run(hold.format(300)).exit_code == 0
    with pytest.raises(e2b.CommandExitException) as caught:
        sandbox.commands.run(hold.format(400))
    assert "out of memory" in caught.value.error


def test_an_idempotency_key_gives_one_sandbox(create, crossed):
    key = str(uuid.uuid4())
    first, second = create(idempotency_key=key), create(idempotency_key=key, **crossed)
    assert first.sandbox_id == second.sandbox_id
    assert second.is_running()
    with pytest.raises(SandboxException, match="409: Idempotency-Key"):
        create(idempotency_key=key, timeout=77)


def test_metrics_are_sampled_and_filtered_by_time(sdk, sandbox):
    samples = until(sandbox.get_metrics)
    first = samples[0]
    assert [each.timestamp for each in samples] == sorted(each.timestamp for each in samples)
    assert first.timestamp <= now()
    assert 0 < first.mem_used < first.mem_total == sandbox.get_info().memory_mb * MIB
    assert 0 <= first.disk_used < first.disk_total
    assert first.cpu_used_pct >= 0 and first.mem_cache >= 0
    assert first in sdk.Sandbox.get_metrics(sandbox.sandbox_id, start=first.timestamp, end=first.timestamp)
    assert sandbox.get_metrics(start=now() + timedelta(hours=1)) == []
    assert sandbox.get_metrics(end=first.timestamp - timedelta(seconds=1)) == []


def test_the_list_filters_orders_and_pages(sdk, create):
    ours = {"run": uuid.uuid4().hex}
    odd = {"a b&c/d": "100% ünï=1+%41"}
    made = [create(metadata=ours), create(metadata=ours | odd), create("base", metadata=ours)]
    ids = [each.sandbox_id for each in made]
    made[0].pause()

    def places(paginator):
        return [ids.index(each.sandbox_id) for each in paginator.next_items()]

    def listed(metadata=ours, **query):
        return places(sdk.Sandbox.list(SandboxQuery(metadata=metadata, **query)))

    assert listed() == [2, 1, 0]
    assert listed(ours | odd) == [1]
    assert listed({"run": "another"}) == []
    assert listed(state=[SandboxState.PAUSED]) == [0]
    assert listed(state=[SandboxState.RUNNING]) == [2, 1]
    assert listed(state=list(SandboxState)) == [2, 1, 0]
    assert listed(template="base") == [2]
    assert listed(started_after=made[1].get_info().started_at.astimezone(timezone(timedelta(hours=5.5)))) == [2, 1]
    assert set(ids) <= {each.sandbox_id for each in sdk.Sandbox.list().next_items()}

    query = SandboxQuery(metadata=ours)
    pages = sdk.Sandbox.list(query, limit=2, order="asc")
    assert (places(pages), pages.has_next) == ([0, 1], True)
    assert places(sdk.Sandbox.list(query, order="asc", next_token=pages.next_token)) == [2]
    assert (places(pages), pages.has_next) == ([2], False)
    with pytest.raises(SandboxException, match="400: .*nextToken"):
        sdk.Sandbox.list(next_token="garbled").next_items()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"template": "nope"}, '404: There is no template or snapshot "nope"'),
        ({"timeout": 86_401}, "400: .*86400 seconds at most"),
        ({"cpu_count": 1000}, "400: .*cores at most"),
        ({"memory_mb": 1_000_000}, "400: .*MiB at most"),
        ({"memory_mb": 1}, "400: .*memoryMB"),
        ({"envs": {"A": "a\0b"}}, "400: .*NUL"),
        ({"metadata": {"n": 1}}, "400: .*must be a string"),
    ],
)
def test_a_bad_create_names_its_cause(create, options, words):
    with pytest.raises(SandboxException, match=words):
        create(**options)


def test_a_wrong_key_is_refused(sdk, sandbox):
    wrong = {"api_key": "e2b_" + "0" * 40}
    for call in (
        lambda: sdk.Sandbox.create(**wrong),
        lambda: sdk.Sandbox.list(**wrong).next_items(),
        lambda: sdk.Sandbox.connect(sandbox.sandbox_id, **wrong),
        lambda: sandbox.kill(**wrong),
    ):
        with pytest.raises(e2b.AuthenticationException):
            call()


def test_a_key_at_its_quota_is_told_so(create):
    with pytest.raises(e2b.RateLimitException, match="may have 6 sandboxes"):
        for _ in range(7):
            create(retries=0)
