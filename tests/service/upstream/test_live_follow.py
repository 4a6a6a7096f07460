"""A real service and worker, which compile a followed project with no one's action."""

import shutil
from pathlib import Path

import pytest

from support.farm import QUICK, LiveFarm
from support.farm_projects import quick_project
from support.farm_servers import eventually
from support.installers import INSTALLERS, run
from support.webhook_receiver import WebhookReceiver


@pytest.mark.slow
def test_a_new_release_becomes_our_wheel_and_is_reported(upstream, tmp_path):
    def release(version):
        project = quick_project(tmp_path / f"quick-{version}", "quick", version)
        sdist = Path(shutil.make_archive(str(project), "gztar", tmp_path, project.name))
        upstream.add("quick", sdist.name, sdist.read_bytes())

    # The first release fails at once, which saves a compile.
    upstream.add("quick", "quick-1.0.tar.gz", b"no archive")
    with (
        WebhookReceiver() as receiver,
        LiveFarm(
            tmp_path / "farm", upstream_url=upstream.url, follow_seconds=1, **receiver.settings
        ) as farm,
    ):
        followed = farm.cli(
            "follow", "quick", "--levels", QUICK["levels"][0], "--no-emulated-tests"
        )
        assert (followed.returncode, "1.0: failed" in followed.stdout) == (1, True), followed.stderr
        release("2.0")
        eventually(lambda: next(farm.client.builds(), None), "the release's build")
        build = farm.wait(next(farm.client.builds()))
        eventually(receiver.builds, "the webhook")
        assert [each["url"] for each in receiver.builds()] == [build.url]
        done = run(
            [*INSTALLERS["uv"], "--target", "site", "--index-url", f"{farm.url}/simple/", "quick"],
            tmp_path,
        )
        assert done.returncode == 0, done.stderr
    assert f"Build: {build.id}" in (tmp_path / "site/quick-2.0.dist-info/WHEEL").read_text()
