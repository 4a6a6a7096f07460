"""What is kept, what expires, and the database's migrations."""

import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from allwheel._errors import InputError, UnavailableError
from allwheel_service.db.database import Database
from allwheel_service.db.models import Row
from allwheel_service.store import DAY, StoreUnavailableError
from support.farm_rig import Rig, sha256, source
from support.farm_servers import free_port


def stored(rig):
    return {path.name for path in (rig.farm.settings.data_dir / "store").glob("??/*")}


def test_intermediate_files_expire_and_published_ones_never_do(rig):
    wheel = rig.publish("kept", symbols=b"symbols")
    rig.http.put(f"/api/v1/wheels/{wheel['filename']}/yank")
    published = stored(rig) - {sha256(source("kept"))}
    worker = rig.worker()
    failed, running = (
        rig.submit(source(name), {"python": ["3.11", "3.12"]}) for name in ("failed", "running")
    )
    worker.claim(failed["jobs"][0]).succeed()
    worker.claim(failed["jobs"][1]).fail()
    before = stored(rig)
    worker.claim(running["jobs"][0]).succeed()
    in_use = stored(rig) - before | {sha256(source("running"))}

    rig.scheduler.tidy(time.time() + 29 * DAY)
    assert stored(rig) == before | in_use
    rig.scheduler.tidy(time.time() + 31 * DAY)
    assert stored(rig) == published | in_use
    assert (
        rig.http.post(f"/api/v1/builds/{failed['id']}/retry").json()["error"]["code"] == "expired"
    )
    assert rig.http.get(f"/api/v1/jobs/{failed['jobs'][0]['id']}/report").status_code == 404

    rig.http.post(f"/api/v1/builds/{running['id']}/cancel")
    rig.scheduler.tidy(time.time() + 1000 * DAY)
    assert stored(rig) == published
    assert sha256(rig.http.get(wheel["url"]).content) == wheel["sha256"]
    assert "The log has expired" in rig.http.get("/api/v1/builds/1/log").text


@pytest.mark.parametrize("is_refusal", [True, False])
def test_a_file_that_cannot_be_deleted_holds_up_no_other_and_is_tried_again(
    rig, monkeypatch, is_refusal
):
    for name in ("stuck", "other"):
        rig.http.post(f"/api/v1/builds/{rig.submit(source(name))['id']}/cancel").raise_for_status()
    stuck, delete = sha256(source("stuck")), rig.farm.store.backend.delete

    def delete_all_but_one(key):
        if key.endswith(stuck):
            raise StoreUnavailableError("It is locked.", is_refusal=is_refusal)
        delete(key)

    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(rig.farm.store.backend, "delete", delete_all_but_one)
        rig.scheduler.tidy(time.time() + 31 * DAY)
    assert stored(rig) == {stuck}
    rig.scheduler.tidy(time.time() + 33 * DAY)
    assert not stored(rig)


def test_an_empty_database_does_not_empty_the_store(rig, tmp_path):
    rig.publish()
    before = stored(rig)
    with closing(
        Rig(rig.farm.settings.data_dir, database_url=f"sqlite:///{tmp_path}/other.db")
    ) as mistaken:
        mistaken.scheduler.tidy(time.time() + 1000 * DAY)
    assert stored(rig) == before


@pytest.mark.differs_on_postgresql
def test_a_backup_taken_while_it_runs_restores(rig, database_url, tmp_path, request):
    """The steps of docs/operations.md: the database first, then the store."""
    wheel = rig.publish()
    waiting = rig.submit(source("waiting"))
    restored = tmp_path / "restored"
    restored.mkdir()
    if database_url:
        programs = request.getfixturevalue("postgres").programs
        schema = database_url.rpartition("%3D")[2]
        dump = subprocess.check_output(
            [programs / "pg_dump", "--clean", "--if-exists", "-n", schema, database_url]
        )
    else:
        with closing(sqlite3.connect(rig.farm.settings.data_dir / "allwheel.db")) as live:
            live.execute("VACUUM INTO ?", [str(restored / "allwheel.db")])
    lost = rig.publish("too-late")
    shutil.copytree(rig.farm.settings.data_dir / "store", restored / "store")

    if database_url:
        subprocess.run(
            [programs / "psql", "-q", "-v", "ON_ERROR_STOP=1", database_url], input=dump, check=True
        )
    with closing(Rig(restored, database_url=database_url)) as again:
        assert sha256(again.http.get(wheel["url"]).content) == wheel["sha256"]
        assert again.worker().claim(waiting["jobs"][0]).succeed().status_code == 204
        assert again.publish("too-late")["filename"] != lost["filename"]


def test_the_migrations_make_the_tables_that_the_code_expects_and_can_run_again(rig):
    wheel = rig.publish()
    rig.farm.database.migrate()
    with rig.farm.database.reading() as session:
        assert (
            compare_metadata(MigrationContext.configure(session.connection()), Row.metadata) == []
        )
    assert rig.http.get(wheel["url"]).status_code == 200


@pytest.mark.differs_on_postgresql
def test_rows_of_the_first_release_still_open(tmp_path, database_url):
    """These rows are frozen. Every later migration must carry them along."""
    (tmp_path / "data").mkdir()
    first = Database(database_url or f"sqlite:///{tmp_path}/data/allwheel.db")
    first.migrate("0001")
    wheel = "old-1.0-7-cp311-cp311-manylinux_2_28_x86_64.whl"
    levels = '{"shipped": ["x86_64_v1"], "untested": [], "left_out": []}'
    stage = (
        '{"stage": "prepare", "level": null, "state": "passed", "started_at": 1, "seconds": 1,'
        ' "text": ""}'
    )
    rows = [
        f"tokens VALUES (50, 'ci', 'upload', '[]', '{sha256(b'old secret')}', NULL, 1, NULL)",
        (
            "builds VALUES (7, 'succeeded', 'old', '1.0', 'old.tar.gz', 'a', '{}', 'f', 50, NULL,"
            " 1, 2, 3)"
        ),
        (
            f"jobs VALUES (9, 7, 'succeeded', '3.11', 'x86_64', '{{}}', '{levels}', 'x86_64_v1',"
            f" 'old', false, NULL, 1, 1, 'w', 'w', NULL, 5, 6, 2, 3, '[{stage}]', 1, 1, 6, NULL,"
            " 'r')"
        ),
        """event_batches VALUES (9, 1, 2, '[[2, "log", "prepare", null, "hello"]]')""",
        f"wheels VALUES ('{wheel}', 7, 'old', '1.0', NULL, 10, 'b', 'c', 'r', NULL, NULL, 3, NULL)",
        "projects VALUES ('old')",
    ]
    with first.writing() as session:
        for row in rows:
            session.execute(text(f"INSERT INTO {row}"))
    first.engine.dispose()

    with closing(Rig(tmp_path / "data", database_url=database_url)) as rig:
        assert rig.get({"id": "7"})["wheels"][0]["filename"] == wheel
        assert rig.events({"id": "9"})[0]["text"] == "hello"
        assert wheel in rig.http.get("/simple/old/").text
        assert rig.submit(token="old secret")["state"] == "queued"


def test_a_database_of_a_newer_release_is_left_alone(rig):
    with rig.farm.database.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Allwheel"):
        rig.farm.database.migrate()


def test_a_wrong_database_url_is_explained_without_its_password():
    with pytest.raises(InputError, match="ALLWHEEL_DATABASE_URL"):
        Database("mysql://user:hush@127.0.0.1/name")
    with pytest.raises(UnavailableError, match="ALLWHEEL_DATABASE_URL") as caught:
        Database(f"postgres://user:hush@127.0.0.1:{free_port()}/name").migrate()
    assert "hush" not in str(caught.value)
