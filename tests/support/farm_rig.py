"""The service in this process, with workers that the test plays over the real routes.

Nothing is compiled.
"""

import hashlib
import io
import json
import secrets
import tarfile
import threading
import time
import zipfile
from functools import cache

import httpx2
import uvicorn
from sqlalchemy import update

from allwheel._api.workers import CHECKSUM_HEADER, LEASE_HEADER
from allwheel._client.connection import PROTOCOL_VERSION, VERSION_HEADER
from allwheel._cpu.levels import levels_of
from allwheel._model.findings import verdict_of, weigh
from allwheel._model.report import FileFacts, Report
from allwheel._model.verdict import findings_in_fields
from allwheel_service.app import create_app
from allwheel_service.auth import tokens
from allwheel_service.db import clock
from allwheel_service.db.models import ClockRow
from allwheel_service.farm import Farm
from allwheel_service.scheduling.scheduler import Scheduler
from allwheel_service.settings import ServiceSettings
from support.farm_servers import eventually


@cache
def _server():
    """One for all tests, which each put a farm of their own behind it."""
    app = create_app(None)
    server = uvicorn.Server(
        uvicorn.Config(app, port=0, log_config=None, ws="none", timeout_keep_alive=600)
    )
    threading.Thread(target=server.run, daemon=True).start()
    eventually(lambda: server.started, "the service")
    return app, f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"


OUR_VERSION = {VERSION_HEADER: PROTOCOL_VERSION}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def source(name="tiny", version="1.0", more="", files=None):
    """The bytes of a project's archive. Without a name, only its setup.py could tell it."""
    pyproject = f"[project]\nname = {name!r}\nversion = {version!r}\n{more}"
    contents = files or ({"pyproject.toml": pyproject} if name else {"setup.py": more})
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, text in contents.items():
            member = tarfile.TarInfo(f"project/{path}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


class RecordingBroker:
    def __init__(self):
        self.sent = []
        self.up = True
        self.length = 0

    def send(self, job_id, queue):
        self.sent.append((str(job_id), queue))

    def length_of(self, _queue):
        return self.length

    def check(self):
        if not self.up:
            raise ConnectionError("the broker is down")

    def tidy(self):
        pass

    def disconnect(self):
        pass


class Rig:
    def __init__(self, folder, **settings):
        defaults = {"allow_host_runner": True, "pythons": ("3.11",), "image": ""}
        self.farm = Farm(ServiceSettings(data_dir=folder, **(defaults | settings)))
        self.farm.database.migrate()
        with self.farm.database.writing() as session:
            tokens.install_own_token(session, "admin", "first admin", "admin")
        app, self.url = _server()
        app.state.farm = self.farm
        # With no TLS in use, verify=False only spares the loading of certificates.
        common = {
            "base_url": self.url,
            "follow_redirects": True,
            "timeout": 120,
            "trust_env": False,
            "verify": False,
        }
        self.anonymous = httpx2.Client(**common, headers=OUR_VERSION)
        self.http = httpx2.Client(**common, headers=bearer("admin") | OUR_VERSION)
        self.broker = RecordingBroker()
        self.scheduler = Scheduler(self.farm, self.broker)

    def close(self):
        self.anonymous.close()
        self.http.close()
        self.farm.database.engine.dispose()

    def configure(self, **settings):
        self.farm.settings = self.farm.settings.model_copy(update=settings)

    def new_token(self, role, projects=()):
        fields = {"name": role, "role": role, "projects": list(projects), "new_projects": True}
        made = self.http.post("/api/v1/tokens", json=fields)
        return made.raise_for_status().json()["secret"]

    def upload(
        self, archive=None, options=None, *, token="admin", filename="tiny.tar.gz", references=()
    ):
        """Each of `references` is a file's name and contents."""
        files = [
            ("source", (filename, archive or source())),
            *(("reference", each) for each in references),
        ]
        form = {"files": files, "data": {"options": json.dumps(options or {})}}
        return self.http.post("/api/v1/builds", headers=bearer(token), **form)

    def submit(self, *arguments, **keywords):
        response = self.upload(*arguments, **keywords)
        assert response.status_code == 202, response.text
        return response.json()

    def get(self, build):
        return self.http.get(f"/api/v1/builds/{build['id']}").raise_for_status().json()

    def events(self, job):
        return self.http.get(f"/api/v1/jobs/{job['id']}/events").raise_for_status().json()["items"]

    def now(self):
        """By the farm's clock, which stands still unless a test moves it."""
        with self.farm.database.reading() as session:
            return clock.now(session)

    def let_pass(self, seconds):
        with self.farm.database.writing() as session:
            session.execute(update(ClockRow).values(seconds=ClockRow.seconds + seconds))

    def dispatch(self, later=0):
        """What the scheduler sends, `later` seconds from now."""
        self.broker.sent = []
        self.scheduler.review(self.now() + later)
        self.scheduler.dispatch(self.now() + later)
        return self.broker.sent

    def expire_leases(self):
        self.scheduler.sweep(self.now() + self.farm.settings.lease_seconds + 1)

    def worker(self, top=-1, arch="x86_64", **arguments):
        return PlayedWorker(
            self.http,
            [level.name for level in levels_of(arch)][: top + 1 or None],
            arch,
            **arguments,
        )

    def publish(
        self, name="tiny", version="1.0", arch="x86_64", references=(), given=None, **result
    ):
        worker = self.worker(arch=arch)
        uncompared = (
            {"accept": ["reference-unusable"]} if self.farm.upstream and not references else {}
        )
        options = {"rebuild": True, "archs": [arch], **(uncompared if given is None else given)}
        build = self.submit(source(name, version), options, references=references)
        worker.claim(build["jobs"][0]).succeed(**result)
        return self.get(build)["wheels"][0]


class PlayedWorker:
    def __init__(self, http, levels, arch, *, emulates=(), runner="container"):
        self.http = http
        self.id = secrets.token_hex(6)
        self._facts = {
            "name": f"w-{self.id}",
            "cpu": "Played",
            "arch": arch,
            "runner": runner,
            "time_limit": 100,
        }
        self._facts["levels"] = [*levels, *emulates]
        self.registration = self.announce("starting")

    def announce(self, phase):
        return self.http.put(f"/internal/workers/{self.id}", json={**self._facts, "phase": phase})

    def claim(self, job, lease=None):
        """None if the job is not to be had."""
        lease = lease or secrets.token_hex(16)
        reply = self.http.post(
            f"/internal/jobs/{job['id']}/claim", json={"worker_id": self.id, "lease": lease}
        )
        assignment = reply.raise_for_status().json()
        return assignment and PlayedLease(self.http, job["id"], lease, assignment)


class PlayedLease:
    def __init__(self, http, job_id, secret, assignment):
        self._http = http
        self.job_id = job_id
        self.secret = secret
        self.assignment = assignment

    def post(self, action, headers=(), **arguments):
        headers = {LEASE_HEADER: self.secret, **dict(headers)}
        return self._http.post(
            f"/internal/jobs/{self.job_id}/{action}", headers=headers, **arguments
        )

    def beat(self, *events, sent_before=0):
        defaults = {
            "time": time.time(),
            "kind": "log",
            "stage": "compile",
            "level": None,
            "text": "",
        }
        return self.post(
            "heartbeat",
            json={"sent_before": sent_before, "events": [defaults | each for each in events]},
        )

    def upload(self, data):
        self.post("files", {CHECKSUM_HEADER: sha256(data)}, content=data)
        return sha256(data)

    def fail(self, cause="it broke", try_again=False, **details):
        return self.post(
            "outcome", json={"failure": {"cause": cause, **details}, "try_again": try_again}
        )

    def succeed(
        self,
        *,
        platform="linux",
        version=None,
        tags=None,
        filename=None,
        content=None,
        metadata=None,
        reported=None,
        symbols=None,
        **fields,
    ):
        """`fields` are the report's.

        Without a verdict among them, it gets one, with the lack of tests accepted.
        """
        job = self.assignment
        name = job["project"] or "learned"
        version = (
            version
            or self._http.get(f"/api/v1/builds/{job['build_tag'].partition('r')[0]}").json()[
                "version"
            ]
            or "1.0"
        )
        python = f"cp{job['python'].replace('.', '')}"
        tags = tags or f"{python}-{python}"
        stem = f"{name.replace('-', '_')}-{version}"
        filename = filename or f"{stem}-{job['build_tag']}-{tags}-{platform}_{job['arch']}.whl"
        metadata = (
            metadata
            or f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            "Requires-Python: >=3.9,<4\n"
        )
        wheel = job["wheel"] or {
            "filename": filename,
            "sha256": self.upload(content or played_wheel(stem, metadata)),
        }
        facts = FileFacts(filename=wheel["filename"], sha256=reported or wheel["sha256"], size=1)
        report = Report(
            allwheel_version="0",
            name=name,
            version=version,
            python=job["python"],
            arch=job["arch"],
            wheel=facts,
            source=facts,
            runner="container",
            levels=[],
            tests_ran=False,
            published=job["reference"] and FileFacts(**job["reference"], size=1),
        ).model_copy(update=fields)
        if "verdict" not in fields:
            findings = [*weigh(findings_in_fields(report), {"no-tests": "user"}), *report.findings]
            report = report.model_copy(
                update={"findings": findings, "verdict": verdict_of(findings)}
            )
        success = {
            "report": self.upload(report.model_dump_json().encode()),
            "wheel": None if job["wheel"] else wheel,
        }
        if symbols:
            success["symbols"] = {
                "filename": f"{filename}.symbols.tar.gz",
                "sha256": self.upload(symbols),
            }
        return self.post("outcome", json={"success": success})


def played_wheel(stem, metadata, origin="farm"):
    """It installs, and its origin.txt says where it is from."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
        wheel.writestr(f"{stem}.dist-info/origin", f"{origin} {stem}")
        wheel.writestr("origin.txt", f"{origin} {stem} {secrets.token_hex(8)}")
    return packed.getvalue()
