"""`allwheel store copy` and `allwheel doctor --store`."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from subprocess import PIPE

import pytest
from click.testing import CliRunner

from allwheel._cli.main import cli
from allwheel._errors import InputError, UnavailableError
from allwheel_service.store import StoreUnavailableError, walking
from allwheel_service.store.backend import key_of
from support.damage import damage
from support.farm_rig import Rig, sha256, source
from support.projects import write_files


@pytest.fixture
def place(rig, store_url, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_DATA_DIR", str(rig.farm.settings.data_dir))
    monkeypatch.setenv("ALLWHEEL_STORE_URL", store_url)
    return store_url or rig.farm.settings.data_dir / "store"


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def test_doctor_names_what_is_lost_and_a_backup_mends_it(rig, place, tmp_path):
    wheel = rig.publish(symbols=b"symbols")
    rig.submit(source("queued"))
    backup = tmp_path / "back up" / "störe"
    assert run("store", "copy", place, backup).exit_code == 0
    assert run("doctor", "--store").exit_code == 0

    damage(rig.farm.store, wheel["sha256"], "one bit")
    damage(rig.farm.store, sha256(b"symbols"), "cut short")
    damage(rig.farm.store, sha256(source("queued")), "missing")
    damage(rig.farm.store, sha256(source("tiny")), "one bit")
    result = run("doctor", "--store", "--json")
    *checks, summary = json.loads(result.stdout)["checks"]
    assert (result.exit_code, summary["state"]) == (1, "problem")
    assert {
        check["detail"].partition(" (")[0] for check in checks if check["state"] == "problem"
    } == {
        f"{wheel['filename']} is damaged",
        f"The archive of debug symbols for {wheel['filename']} is damaged",
        "The source of build 2 is missing",
    }
    assert [
        sha256(source("tiny")) in check["detail"] for check in checks if check["state"] == "warning"
    ] == [True]

    assert "Files copied: 2 " in run("store", "copy", "--quick", backup, place).stdout
    assert "Files copied: 2 " in run("store", "copy", backup, place).stdout
    assert [
        check["state"] for check in json.loads(run("doctor", "--store", "--json").stdout)["checks"]
    ] == ["ok"]
    assert sha256(rig.http.get(wheel["url"]).content) == wheel["sha256"]


def test_a_copy_leaves_out_a_damaged_file(rig, place, tmp_path):
    wheel = rig.publish(symbols=b"symbols")
    damage(rig.farm.store, wheel["sha256"])
    result = run("store", "copy", place, tmp_path / "new" / "store")
    assert (result.exit_code, wheel["sha256"] in result.stderr) == (1, True)
    with closing(Rig(tmp_path / "new", store_url="")) as moved:
        assert moved.farm.store.read(sha256(b"symbols")) == b"symbols"
        assert not list(tmp_path.glob(f"new/store/*/{wheel['sha256']}"))


def test_a_copy_removes_what_a_killed_one_left_but_not_a_running_ones_files(tmp_path):
    origin, target, key = tmp_path / "origin", tmp_path / "target", key_of(sha256(b"content"))
    write_files(origin, {key: "content"})
    stalling = """if True:
        import signal
        from allwheel._cli.main import main
        from allwheel_service.store.backend import Incoming
        Incoming.finish = lambda self: (print(self.path, flush=True), signal.pause())
        main()"""
    with subprocess.Popen(
        [sys.executable, "-c", stalling, "store", "copy", origin, target], stdout=PIPE
    ) as stalled:
        try:
            arriving = Path(stalled.stdout.readline().decode().strip())
            assert run("store", "copy", origin, target).exit_code == 0
            assert arriving.is_file()
        finally:
            stalled.kill()
    assert run("store", "copy", origin, target).exit_code == 0
    assert sorted(target.rglob("*")) == [(target / key).parent, target / key]


def test_a_file_that_the_store_fails_on_hides_no_other(rig, place, tmp_path, monkeypatch):
    wheel, kind = rig.publish(symbols=b"symbols"), type(rig.farm.store.backend)
    read = kind.read

    def read_all_but_the_wheel(backend, key, *part):
        if key.endswith(wheel["sha256"]):
            raise StoreUnavailableError("It answers 500.")
        return read(backend, key, *part)

    monkeypatch.setattr(kind, "read", read_all_but_the_wheel)
    result = run("doctor", "--store")
    assert (result.exit_code, "Not read: 1." in result.stdout) == (1, True)
    assert f"{wheel['filename']} could not be read" in result.stdout

    result = run("store", "copy", place, tmp_path / "new")
    assert (result.exit_code, f"{wheel['sha256']}. It answers 500." in result.stderr) == (1, True)
    assert (tmp_path / "new" / key_of(sha256(b"symbols"))).read_bytes() == b"symbols"

    monkeypatch.setattr(walking, "_MOST_FAILURES", 0)
    with pytest.raises(UnavailableError, match="It answers 500"):
        run("doctor", "--store")


def test_a_wrong_place_is_explained(tmp_path):
    (tmp_path / "notes.txt").write_text("not a farm's")
    for arguments, cause in [
        (("store", "copy", tmp_path / "absent", tmp_path / "new"), "Cannot use the store in"),
        (("store", "copy", tmp_path, tmp_path / "notes.txt"), "Cannot write"),
        (("store", "copy", tmp_path, "ftp://wheels"), "s3://BUCKET/PREFIX"),
        (("doctor", "--store", "--data", tmp_path / "absent"), "There is no farm"),
        (("store", "copy", tmp_path, tmp_path / "empty"), "holds none of a farm's files"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(*arguments)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "empty"}
