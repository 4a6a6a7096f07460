"""Opens a farm that a release stored, as an operator restores a backup."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import psycopg

from promises.surface import RELEASED
from support.farm import LiveFarm
from support.farm_servers import Postgres

FINISHED, FAILED, INTERRUPTED, QUEUED = "1", "2", "3", "4"


class Backup(NamedTuple):
    """A farm's database dump and store, with the tokens and replies that were recorded."""

    database: str
    dump: Path
    store: Path
    recorded: Path

    @classmethod
    def of_aebc4de(cls, database):
        dump, recorded = RELEASED / f"{database}.sql", RELEASED / f"{database}.json"
        return cls(database, dump, RELEASED / "store", recorded)

    @classmethod
    def of_cd75ddd(cls, database):
        folder = RELEASED.with_name("cd75ddd") / database
        return cls(database, folder / "database.sql", folder / "store", folder / "replies.json")

    def file(self, sha256):
        return self.store / sha256[:2] / sha256


class StoredFarm(LiveFarm):
    def __init__(self, folder, backup, **settings):
        # The data only gets older, and must not expire.
        forever = {"keep_files_days": 36500, "keep_logs_days": 36500}
        # The image is part of a build's fingerprint, so ALLWHEEL_IMAGE must not count.
        as_it_was = {"image": "", "public_url": "https://wheels.example.org"}
        as_it_was |= {"private": 0, "allow_host_runner": 1}
        super().__init__(folder, runner=None, **forever, **as_it_was, **settings)
        shutil.copytree(backup.store, self.data / "store")
        if "store_url" in settings:
            self.cli("store", "copy", self.data / "store", settings["store_url"]).check_returncode()
            shutil.rmtree(self.data / "store")
        recorded = json.loads(backup.recorded.read_text())
        self.replies, self.old_tokens = recorded["replies"], recorded["tokens"]

    def recorded(self, build_id):
        return self.replies[f"/api/v1/builds/{build_id}"]


@contextmanager
def stored_farm(folder, backup, **settings):
    dump = backup.dump.read_text()
    if backup.database == "sqlite":
        farm = StoredFarm(folder, backup, **settings)
        with closing(sqlite3.connect(farm.data / "allwheel.db")) as connection:
            connection.executescript(dump)
        with farm:
            yield farm
    else:
        with Postgres() as server:
            with psycopg.connect(server.url) as connection:
                connection.execute(dump)
            with StoredFarm(folder, backup, database_url=server.url, **settings) as farm:
                yield farm


def stored_file(sha256):
    return Backup.of_aebc4de("sqlite").file(sha256)


def cut_to(recorded, reply):
    """The reply without the fields that were added after the recording."""
    if isinstance(recorded, dict) and isinstance(reply, dict):
        return {
            key: cut_to(recorded[key], value) for key, value in reply.items() if key in recorded
        }
    if isinstance(recorded, list) and isinstance(reply, list) and len(recorded) == len(reply):
        return list(map(cut_to, recorded, reply))
    return reply
