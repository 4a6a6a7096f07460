"""Opens the farm that the release stored, as an operator restores a backup."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager

import psycopg

from promises.surface import RELEASED
from support.farm import LiveFarm
from support.farm_servers import Postgres

FINISHED, FAILED, INTERRUPTED, QUEUED = "1", "2", "3", "4"


class StoredFarm(LiveFarm):
    def __init__(self, folder, database, **settings):
        # The data only gets older, and must not expire.
        forever = {"keep_files_days": 36500, "keep_logs_days": 36500}
        # The image is part of a build's fingerprint, so the caller's ALLWHEEL_IMAGE must not count.
        as_it_was = {"image": "", "public_url": "https://wheels.example.org"}
        as_it_was |= {"private": 0, "allow_host_runner": 1}
        super().__init__(folder, runner=None, **forever, **as_it_was, **settings)
        shutil.copytree(RELEASED / "store", self.data / "store")
        if "store_url" in settings:
            self.cli("store", "copy", self.data / "store", settings["store_url"]).check_returncode()
            shutil.rmtree(self.data / "store")
        recorded = json.loads((RELEASED / f"{database}.json").read_text())
        self.replies, self.old_tokens = recorded["replies"], recorded["tokens"]

    def recorded(self, build_id):
        return self.replies[f"/api/v1/builds/{build_id}"]


@contextmanager
def stored_farm(folder, database, **settings):
    dump = (RELEASED / f"{database}.sql").read_text()
    if database == "sqlite":
        farm = StoredFarm(folder, database, **settings)
        with closing(sqlite3.connect(farm.data / "allwheel.db")) as connection:
            connection.executescript(dump)
        with farm:
            yield farm
    else:
        with Postgres() as server:
            with psycopg.connect(server.url) as connection:
                connection.execute(dump)
            with StoredFarm(folder, database, database_url=server.url, **settings) as farm:
                yield farm


def stored_file(sha256):
    return RELEASED / "store" / sha256[:2] / sha256


def cut_to(recorded, reply):
    """The reply without the fields that were added after the recording."""
    if isinstance(recorded, dict) and isinstance(reply, dict):
        return {
            key: cut_to(recorded[key], value) for key, value in reply.items() if key in recorded
        }
    if isinstance(recorded, list) and isinstance(reply, list) and len(recorded) == len(reply):
        return list(map(cut_to, recorded, reply))
    return reply
