"""The stored farms have no rebuild, so one is added at the schema of commit cd75ddd."""

import sqlite3
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import select, text

from allwheel_service.db.database import Database
from allwheel_service.db.models import WheelRow
from promises.surface import RELEASED
from support.farm_servers import Postgres

pytestmark = pytest.mark.slow


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    dump = (RELEASED / f"{request.param}.sql").read_text()
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "allwheel.db")) as connection:
            connection.executescript(dump)
        yield f"sqlite:///{tmp_path}/allwheel.db"
    else:
        with Postgres() as server:
            with psycopg.connect(server.url) as connection:
                connection.execute(dump)
            yield server.url


def test_the_migration_marks_a_wheel_whose_job_had_the_published_one(url):
    database = Database(url)
    try:
        database.migrate("0007")
        with database.writing() as session:
            session.execute(text("UPDATE jobs SET reference_sha256 = 'ab' WHERE build_id = 1"))
        database.migrate()
        with database.reading() as session:
            wheel = session.scalars(select(WheelRow)).one()
            assert (wheel.has_reference, wheel.verdict, wheel.base_sha256) == (True, None, None)
            assert wheel.build.needs_isolation
    finally:
        database.engine.dispose()
