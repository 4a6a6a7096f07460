"""The manual's settings for a uv project."""

import re
import sys
from pathlib import Path

from allwheel._model.target import this_python
from support.farm_rig import played_wheel
from support.installers import UV, run
from support.package_index import MACHINE
from support.upstream_index import PURE

MANUAL = Path(__file__).parents[3] / "docs" / "index-server.md"


def test_an_indirect_dependency_is_ours_and_no_release_or_platform_is_hidden(
    rig, upstream, tmp_path
):
    def sync(*arguments):
        done = run([*UV, "sync", "--python", sys.executable, *arguments], tmp_path)
        assert done.returncode == 0, done.stderr
        return next(tmp_path.glob(".venv/lib/*/site-packages/tiny-*.dist-info/origin")).read_text()

    settings = re.search(r"### uv\n.*?```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert re.findall(r"https?://[^/]+", settings) == ["https://wheels.example.org"]
    project = (
        '[project]\nname = "app"\nversion = "1"\nrequires-python ='
        f' "=={this_python()}.*"\ndependencies = ["needy"]'
    )
    (tmp_path / "pyproject.toml").write_text(
        f"{project}\n{settings.replace('https://wheels.example.org', rig.url)}"
    )
    upstream.add_wheel("needy", tag=PURE, requires=["tiny"])
    upstream.release("tiny")
    assert sync() == "upstream tiny-1.0"

    build = rig.http.post(
        "/api/v1/builds/by-name", json={"requirement": "tiny", "options": {"archs": [MACHINE]}}
    ).json()
    content = played_wheel("tiny-1.0", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0")
    worker = rig.worker(arch=MACHINE)
    rig.dispatch()
    worker.claim(build["jobs"][0]).succeed(platform="manylinux_2_17", content=content)
    assert sync("--upgrade-package", "tiny==1.0", "--reinstall-package", "tiny") == "farm tiny-1.0"
    assert "macosx" in (tmp_path / "uv.lock").read_text()

    upstream.release("tiny", "2.0")
    assert sync("--upgrade") == "upstream tiny-2.0"
