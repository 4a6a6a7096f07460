"""The user's own folder on its way into a job."""

import os
import subprocess
from pathlib import Path

import pytest

from allwheel._errors import InputError, TooLargeError
from allwheel._fetch.sources import fetch_source
from allwheel._model.settings import SourceLimits
from allwheel._pipeline.local_build import build_locally
from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing.workloads import take_workload, unpack_workload
from support.checkouts import commit, git, uploaded
from support.farm_projects import quick_project
from support.projects import write_files

LIMITS = SourceLimits()
GIVEN = {"benchmark-command": "python bench.py"}


def files_in(archive, folder):
    root = unpack_workload(archive, folder, LIMITS)
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_ignored_data_is_packed_but_no_key_no_hidden_file_and_nothing_of_a_tool(tmp_path):
    kept = {"bench.py": "", ".wanted": "", "data.json": "{}", "helper.so": ""}
    left = {".env": "A=1", ".gitignore": "*.json\n*.so", "id_rsa": "", ".venv/pyvenv.cfg": ""}
    left |= {"wheelhouse/a.whl": "", "r.allwheel.txt": ""}
    write_files(tmp_path / "my app", kept | left)
    subprocess.run(["git", "init", "-q", tmp_path / "my app"], check=True)
    notes = []
    options = {"workload": str(tmp_path / "my app"), "include": [".wanted"]}
    archive, given = take_workload(options, tmp_path, LIMITS, notes.append)
    assert files_in(archive, tmp_path / "got") == kept.keys()
    assert given["workload"] == "my_app"
    assert all(name in " ".join(notes) for name in (".env", "id_rsa"))


def test_a_lone_folder_inside_it_stays_a_folder(tmp_path):
    write_files(tmp_path, {"app/data/deep/a.txt": ""})
    archive, _ = take_workload({"workload": str(tmp_path / "app")}, tmp_path, LIMITS, print)
    assert files_in(archive, tmp_path / "got") == {"data/deep/a.txt"}


def test_what_cannot_be_packed_is_explained(tmp_path):
    write_files(
        tmp_path, {"app/a": "12345", "app/b": "", "linked/a": "", "empty/__pycache__/a": ""}
    )
    (tmp_path / "linked/out").symlink_to("../app/a")
    for folder, limits, kind, message in [
        ("absent", LIMITS, InputError, "there is no folder"),
        ("empty", LIMITS, InputError, "no file to pack"),
        ("linked", LIMITS, InputError, "The link 'out' points outside the workload"),
        ("app", SourceLimits(files=1), TooLargeError, "workload.*ALLWHEEL_MAX_UNPACKED_FILES"),
        (
            "app",
            SourceLimits(unpacked_bytes=4),
            TooLargeError,
            "workload.*ALLWHEEL_MAX_UNPACKED_BYTES",
        ),
    ]:
        with pytest.raises(kind, match=message):
            take_workload({"workload": str(tmp_path / folder)}, tmp_path, limits, print)


class ReachedError(Exception):
    pass


@pytest.fixture
def reaching_the_runner(tmp_path, monkeypatch):
    """Builds up to the runner. Returns the job, and the names of its workload's files."""

    def stop(job, *_):
        assert not list(unpack(job.source, tmp_path / os.urandom(4).hex()).rglob("own.py"))
        raise ReachedError(job, files_in(job.workload, tmp_path / os.urandom(4).hex()))

    def run(project, given):
        monkeypatch.setattr("allwheel._pipeline.local_build.run_job", lambda job, *_: stop(job))
        with pytest.raises(ReachedError) as reached:
            build_locally(str(project), given, "host", tmp_path / "out", print, reuse=True)
        return reached.value.args

    return run


def test_its_contents_are_part_of_the_build_tag_and_its_times_are_not(
    tmp_path, reaching_the_runner
):
    project, given = quick_project(tmp_path / "fast"), {**GIVEN, "workload": str(tmp_path / "app")}
    write_files(tmp_path, {"app/bench.py": "1"})
    job, files = reaching_the_runner(project, given)
    assert (files, job.configuration.options.workload) == ({"bench.py"}, "app")
    os.utime(tmp_path / "app/bench.py", (10**9, 10**9))
    # Random digits follow the part that the inputs give.
    of_inputs = job.build_tag[:14]
    assert reaching_the_runner(project, given)[0].build_tag.startswith(of_inputs)
    write_files(tmp_path, {"app/bench.py": "2"})
    assert not reaching_the_runner(project, given)[0].build_tag.startswith(of_inputs)


def test_a_source_can_name_only_a_folder_of_its_own(tmp_path, reaching_the_runner, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"private/secret.txt": "", "bench/secret.txt": ""})

    def naming(folder):
        toml = f"[tool.allwheel]\nworkload = '{folder}'"
        return quick_project(tmp_path / "fast", toml=toml, files={"bench/own.py": ""})

    assert reaching_the_runner(naming("bench"), GIVEN)[1] == {"own.py"}
    assert reaching_the_runner(naming("bench"), {**GIVEN, "workload": "private"})[1] == {
        "secret.txt"
    }
    for folder in ("private", "../private", tmp_path / "private"):
        with pytest.raises(InputError, match="not a folder within the source"):
            reaching_the_runner(naming(folder), GIVEN)
    with pytest.raises(InputError, match="benchmark-command"):
        reaching_the_runner(naming("bench"), {})


def test_one_inside_the_source_is_never_packed_as_source(tmp_path):
    folder = tmp_path / "fast"
    commit(folder, {"setup.py": "", "app/tracked.csv": ""})
    write_files(folder, {"app/untracked.csv": ""})
    assert uploaded(folder, {"workload": str(folder / "app"), "include": ["*.csv", "app"]}) == {
        "setup.py"
    }

    commit(folder, {"pyproject.toml": "[tool.allwheel]\nworkload = 'app'", "rows.tar": ""})
    assert uploaded(folder) == {"setup.py", "pyproject.toml", "rows.tar"}
    assert uploaded(folder, {"workload": str(folder / "rows.tar")}) == {
        "setup.py",
        "pyproject.toml",
    }

    git(folder, "rm", "rows.tar")
    (folder / "elsewhere").symlink_to(write_files(tmp_path / "data", {"a": ""}))
    assert uploaded(folder, {"workload": str(folder / "elsewhere")}) == {
        "setup.py",
        "pyproject.toml",
    }
    with pytest.raises(InputError, match="holds the project itself"):
        uploaded(folder, {"workload": str(folder)})


def test_a_git_urls_own_workload_is_taken_out_of_its_source(tmp_path):
    commit(
        tmp_path / "fast",
        {"pyproject.toml": "[tool.allwheel]\nworkload = 'app'", "app/rows.csv": ""},
    )
    fetched = fetch_source(
        f"git+{(tmp_path / 'fast').as_uri()}", {}, tmp_path / "scratch", [], print
    )
    assert not (unpack(Path(fetched.archive), tmp_path / "source") / "app").exists()
    archive, _ = take_workload(fetched.options, tmp_path, LIMITS, print)
    assert files_in(archive, tmp_path / "got") == {"rows.csv"}
