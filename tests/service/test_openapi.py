"""The API's description: that it is true, works offline, and is what the manual says."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.farm import QUICK
from support.farm_projects import quick_project
from support.farm_rig import source
from support.needs import need


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(rig, tmp_path):
    wheel = rig.publish()
    rig.submit(source("waiting"))
    rig.new_token("read")
    # Known values take it past the first lookup. It must not revoke the token that it uses.
    known = {
        "build_id": "1",
        "job_id": "1",
        "filename": wheel["filename"],
        "project": "tiny",
        "token_id": "2",
    }
    lines = [f'[dictionaries.{name}]\nvalues = ["{value}"]' for name, value in known.items()]
    lines += ["[parameters]", '"path.token_id" = "2"']
    lines += [
        f'"path.{name}" = {{ dictionary = "{name}", probability = 0.5 }}'
        for name in known
        if name != "token_id"
    ]
    (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{rig.url}/openapi.json",
        "--seed",
        "1",
    ]
    command += [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--header",
        "Authorization: Bearer admin",
    ]
    command += [
        "--phases",
        "coverage,fuzzing",
        "--max-examples",
        os.environ.get("SCHEMATHESIS_EXAMPLES", "5"),
    ]
    command += ["--suppress-health-check", "all", "--request-timeout", "120"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert rig.http.get("/api/v1/tokens").status_code == 200


def test_the_openapi_page_needs_no_other_site(farm):
    page = farm.http.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert links
    assert "://" not in page
    assert all(farm.http.get(link).is_success for link in links)


def test_the_manuals_examples_work(farm, tmp_path):
    need("curl")
    options = f"[tool.allwheel]\nlevels = {json.dumps(QUICK['levels'])}\nemulated-tests = false"
    quick_project(tmp_path / "myproject", "myproject", toml=options)
    subprocess.run(["tar", "czf", "myproject.tar.gz", "myproject"], cwd=tmp_path, check=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {"PATH": path, "ALLWHEEL_URL": farm.url, "ALLWHEEL_TOKEN": farm.token}
    interpreters = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}

    page = (Path(__file__).parents[2] / "docs/api.md").read_text().partition("## The webhook")[0]
    examples = re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL)
    assert [language for language, _ in examples] == ["sh", "python"]
    for language, code in examples:
        done = subprocess.run(
            [*interpreters[language], code], cwd=tmp_path, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr
    (by_curl,), (by_client,) = tmp_path.glob("*.whl"), tmp_path.glob("wheelhouse/*.whl")
    assert by_curl.read_bytes() == by_client.read_bytes()
