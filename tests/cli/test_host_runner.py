"""With no container engine, only the user's own source is built on the host unasked."""

import pytest

from support.farm import QUICK
from support.farm_projects import quick_project

FLAGS = ["--levels", *QUICK["levels"], "--no-emulated-tests"]


@pytest.fixture(autouse=True)
def no_engine(tmp_path, monkeypatch):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "docker").write_text(
        "#!/bin/sh\necho 'Cannot connect to the Docker daemon' >&2; exit 1\n"
    )
    (programs / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    monkeypatch.setenv("ALLWHEEL_ENGINE", "docker")


@pytest.mark.parametrize("source", ["quick", "{url}", "quick@{url}", "-rr.txt"])
def test_code_from_elsewhere_is_refused(allwheel, index, tmp_path, source):
    url = f"{index.origin}/files/{index.add_sdist('quick').name}"
    (tmp_path / "r.txt").write_text("quick\n")
    status, _, err = allwheel("build", source.format(url=url), *FLAGS)
    assert (status, "--runner host" in err) == (3, True)
    assert not list(tmp_path.glob("wheelhouse/*"))


@pytest.mark.slow
def test_a_folder_of_ones_own_is_built(allwheel, no_qemu, tmp_path):
    status, _, err = allwheel("build", quick_project(tmp_path / "own"), *FLAGS)
    assert status == 0, err
