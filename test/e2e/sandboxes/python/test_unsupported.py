"""What Fumehood does not do must raise an error that says so."""

import e2b
import pytest
from e2b import SandboxException, SandboxState

HOST = "example.invalid"
OPENINGS = [
    ({"allow_out": [HOST]}, f"403: .*may not reach {HOST}"),
    ({"rules": {HOST: [{"transform": {"headers": {"X-A": "b"}}}]}}, f"403: .*may not reach {HOST}"),
    ({"egress_proxy": {"address": f"{HOST}:1080"}}, "501: .*does not support network.egressProxy"),
    ({"dns_servers": ["192.0.2.1"]}, "501: .*does not support network.dnsServers"),
]


def each_is_refused(kind, what, *calls):
    for call in calls:
        with pytest.raises(kind, match=f"501: Fumehood does not support {what}"):
            call()


def test_secrets(sdk):
    secrets = sdk.named("Secret")
    each_is_refused(
        e2b.SecretException,
        "managing secrets",
        secrets.list().next_items,
        lambda: secrets.create("name", "value"),
        lambda: secrets.update("name", "value"),
        lambda: secrets.get_info("name"),
        lambda: secrets.exists("name"),
        lambda: secrets.destroy("name"),
    )


def test_template_builds_with_no_grant(sdk):
    templates = sdk.named("Template")
    with pytest.raises(e2b.BuildException, match="403: .*keys.default.builds"):
        templates.build(e2b.Template().from_base_image(), "mine")
    assert templates.list().next_items() == []
    assert templates.exists("base") and not templates.alias_exists("mine")


@pytest.mark.parametrize("language", ["r", "java"])
def test_r_and_java(interpreter, language):
    error = interpreter.run_code("1", language=language).error
    assert error.name == "UnsupportedLanguage" and "not supported" in error.value
    with pytest.raises(SandboxException, match="501.*not supported"):
        interpreter.create_code_context(language=language)


@pytest.mark.parametrize(
    ("options", "what"),
    [
        ({"template": None, "mcp": {"time": {}}}, "E2B's MCP gateway"),
        ({"iam": {"tokens": {"t": {"audience": HOST, "token_type": "JWT-SVID"}}}}, "workload identity"),
        ({"network": {"https_ports": [8443]}}, "network.httpsPorts"),
        ({"network": {"expose_localhost_ports": False}}, "hiding localhost ports"),
    ],
)
def test_options_of_create(create, options, what):
    each_is_refused(SandboxException, what, lambda: create(**options))


def test_there_is_no_mcp_token(sandbox):
    with pytest.raises(e2b.FileNotFoundException, match="does not exist"):
        sandbox.get_mcp_token()


def test_a_resume_at_another_size(sandbox):
    each_is_refused(
        SandboxException,
        "resizing",
        lambda: sandbox.connect(on_resume={"memory_mb": 512}),
        lambda: sandbox.connect(on_resume={"cpu_count": 1}),
    )
    assert sandbox.get_info().state == SandboxState.RUNNING


@pytest.mark.parametrize("network, words", OPENINGS, ids=[next(iter(network)) for network, _ in OPENINGS])
def test_opening_egress_with_no_policy(create, sandbox, network, words):
    for call in (lambda: create(network=network), lambda: sandbox.update_network(network)):
        with pytest.raises(SandboxException, match=words):
            call()


def test_closing_egress_is_accepted_since_it_is_closed(sdk, sandbox):
    sandbox.update_network({"deny_out": [e2b.ALL_TRAFFIC], "allow_out": []})
    sdk.Sandbox.update_network(sandbox.sandbox_id, {"allow_internet_access": False})
    assert sandbox.get_info().allow_internet_access is False


def test_turning_the_internet_on(sandbox):
    with pytest.raises(SandboxException, match="403: .*may reach no host"):
        sandbox.update_network({"allow_internet_access": True})
