"""Builds, uses, tags, lists and deletes a template. test/system/builds/python.builds.ts starts the deployment."""

import e2b
import pytest

from waiting import until

DOCKERFILE = """
FROM template/bash
ARG NAME=world
WORKDIR /opt/tool
COPY data/ ./data/
RUN echo "hello $NAME" >greeting
"""


def test_a_template_from_start_to_end(sdk, create, tmp_path):
    templates = sdk.named("Template")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/one.txt").write_text("one\n")
    (tmp_path / "data/link").symlink_to("one.txt")

    def recipe():
        return e2b.Template(file_context_path=tmp_path).from_dockerfile(DOCKERFILE)

    assert not templates.exists("tool")
    first = templates.build(recipe(), "tool", tags=["default", "v1"], memory_mb=256)
    assert templates.exists("tool") and templates.exists("tool:v1") and not templates.exists("tool:v2")
    assert create("tool").commands.run("cat greeting data/link").stdout == "hello world\none\n"

    with pytest.raises(e2b.BuildException, match="(?s)exit code 4.*the cause"):
        templates.build(recipe().run_cmd("echo the cause; exit 4"), "tool")
    second = templates.build_in_background(recipe().set_start_cmd("touch /tmp/up", e2b.wait_for_file("/tmp/up")), "tool:v2")
    until(lambda: templates.get_build_status(second).status == e2b.TemplateBuildStatus.READY, lambda: "the build")
    assert any("(cached)" in entry.message for entry in templates.get_build_status(second).log_entries)
    assert create(f"tool:{second.build_id}").files.exists("/tmp/up")
    assert not create("tool").files.exists("/tmp/up")

    assert templates.assign_tags("tool:v2", ["default", "stable"]).build_id == second.build_id
    templates.remove_tags("tool", "v2")
    tags = {each.tag: each.build_id for each in templates.get_tags("tool")}
    assert tags == {"default": second.build_id, "stable": second.build_id, "v1": first.build_id}
    assert [each.template_id for each in templates.list().next_items()] == [first.template_id]
    assert templates.get_info("tool").build_count == 3
    assert [each.status for each in templates.list_builds("tool").next_items()] == ["ready", "error", "ready"]

    assert templates.delete("tool") and not templates.delete("tool")
    assert templates.list().next_items() == []
