"""The user's own folder on its way into a job."""

import os
import subprocess

import pytest

from allwheel._errors import InputError, TooLargeError
from allwheel._model.settings import SourceLimits
from allwheel._pipeline.local_build import build_locally
from allwheel._source.packing import as_archive
from allwheel._source.workloads import take_workload, unpack_workload
from support.farm_projects import quick_project
from support.projects import write_files

LIMITS = SourceLimits()
GIVEN = {"benchmark-command": "python bench.py"}


def files_in(archive, folder):
    root = unpack_workload(archive, folder, LIMITS)
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_ignored_data_is_packed_but_no_ignored_secret_and_nothing_of_a_tool(tmp_path):
    kept = {"bench.py": "", ".gitignore": ".env\n*.json\n*.so", "data.json": "{}", "helper.so": ""}
    left = {".env": "A=1", ".venv/pyvenv.cfg": "", "wheelhouse/a.whl": "", "r.allwheel.txt": ""}
    write_files(tmp_path / "my app", kept | left)
    subprocess.run(["git", "init", "-q", tmp_path / "my app"], check=True)
    notes = []
    archive, given = take_workload({"workload": str(tmp_path / "my app")}, tmp_path, LIMITS, notes.append)
    assert files_in(archive, tmp_path / "got") == kept.keys()
    assert given == {"workload": "my_app"}
    assert "may hold a secret): .env" in notes[0]


def test_a_lone_folder_inside_it_stays_a_folder(tmp_path):
    write_files(tmp_path, {"app/data/deep/a.txt": ""})
    archive, _ = take_workload({"workload": str(tmp_path / "app")}, tmp_path, LIMITS, print)
    assert files_in(archive, tmp_path / "got") == {"data/deep/a.txt"}


def test_what_cannot_be_packed_is_explained(tmp_path):
    write_files(tmp_path, {"app/a": "12345", "app/b": "", "linked/a": "", "empty/__pycache__/a": ""})
    (tmp_path / "linked/out").symlink_to("../app/a")
    for folder, limits, kind, message in [
        ("absent", LIMITS, InputError, "there is no folder"),
        ("empty", LIMITS, InputError, "no file to pack"),
        ("linked", LIMITS, InputError, "The link 'out' points outside the workload"),
        ("app", SourceLimits(files=1), TooLargeError, "workload.*ALLWHEEL_MAX_UNPACKED_FILES"),
        ("app", SourceLimits(unpacked_bytes=4), TooLargeError, "workload.*ALLWHEEL_MAX_UNPACKED_BYTES"),
    ]:
        with pytest.raises(kind, match=message):
            take_workload({"workload": str(tmp_path / folder)}, tmp_path, limits, print)


class ReachedError(Exception):
    pass


@pytest.fixture
def reaching_the_runner(tmp_path, monkeypatch):
    """Builds up to the runner. Returns the job, and the names of its workload's files."""

    def stop(job, *_):
        raise ReachedError(job, files_in(job.workload, tmp_path / os.urandom(4).hex()))

    def run(project, given):
        monkeypatch.setattr("allwheel._pipeline.local_build.run_job", lambda job, *_: stop(job))
        with pytest.raises(ReachedError) as reached:
            build_locally(str(project), given, "host", tmp_path / "out", print, reuse=True)
        return reached.value.args

    return run


def test_its_contents_are_part_of_the_build_tag_and_its_times_are_not(tmp_path, reaching_the_runner):
    project, given = quick_project(tmp_path / "fast"), {**GIVEN, "workload": str(tmp_path / "app")}
    write_files(tmp_path, {"app/bench.py": "1"})
    job, files = reaching_the_runner(project, given)
    assert (files, job.configuration.options.workload) == ({"bench.py"}, "app")
    os.utime(tmp_path / "app/bench.py", (10**9, 10**9))
    assert reaching_the_runner(project, given)[0].build_tag == job.build_tag
    write_files(tmp_path, {"app/bench.py": "2"})
    assert reaching_the_runner(project, given)[0].build_tag != job.build_tag


def test_a_source_can_name_only_a_folder_of_its_own(tmp_path, reaching_the_runner, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"private/secret.txt": "", "bench/secret.txt": ""})

    def naming(folder):
        toml = f"[tool.allwheel]\nworkload = '{folder}'"
        return quick_project(tmp_path / "fast", toml=toml, files={"bench/own.py": ""})

    assert reaching_the_runner(naming("bench"), GIVEN)[1] == {"own.py"}
    assert reaching_the_runner(naming("bench"), {**GIVEN, "workload": "private"})[1] == {"secret.txt"}
    for folder in ("private", "../private", tmp_path / "private"):
        with pytest.raises(InputError, match="not a folder within the source"):
            reaching_the_runner(naming(folder), GIVEN)
    with pytest.raises(InputError, match="benchmark-command"):
        reaching_the_runner(naming("bench"), {})


@pytest.mark.parametrize(("folder", "is_noted"), [("tiny/app", True), ("app", False)])
def test_one_that_goes_along_with_the_source_is_noted(tmp_path, folder, is_noted):
    write_files(tmp_path, {"tiny/setup.py": "", f"{folder}/rows.txt": ""})
    notes = []
    as_archive(str(tmp_path / "tiny"), tmp_path, {"workload": str(tmp_path / folder)}, notes.append)
    assert any("is also packed with the source" in note for note in notes) == is_noted
