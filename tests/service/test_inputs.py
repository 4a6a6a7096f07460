"""References and workloads on a farm: from the client to the job, and to nobody else."""

import io
import json
import re
import time
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest

from allwheel import Client, InputError
from allwheel._api.workers import LEASE_HEADER
from allwheel._client.connection import Connection, RefusalError
from allwheel._model.settings import BuilderSettings
from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing.workloads import unpack_workload
from allwheel_service.auth.tokens import find_caller
from allwheel_service.builds import intake
from allwheel_service.store import DAY
from allwheel_workers.attempt import attempt
from allwheel_workers.lease import Lease
from support.checkouts import commit, files_in
from support.farm_rig import Rig, bearer, played_wheel, sha256, source
from support.package_index import sha256_of
from support.projects import write_files
from support.user_machine import allwheel, index, own_settings  # noqa: F401

BENCHMARK = {"benchmark-command": "python bench.py"}
PRIVATE = "Ada's salary"


def reference(tag="cp311-cp311-manylinux2014_x86_64", stem="tiny-1.0", name="tiny"):
    return "reference", (f"{stem}-{tag}.whl", played_wheel(stem, f"Name: {name}\nVersion: 1.0\n"))


def workload(text="1"):
    return "workload", ("app.tar.gz", source(files={"bench.py": text}))


def upload(rig, *files, options=None, archive=None):
    files = [("source", ("tiny.tar.gz", archive or source())), *files]
    return rig.http.post("/api/v1/builds", files=files, data={"options": json.dumps(options or {})})


def submit(rig, *files, **keywords):
    return upload(rig, *files, **keywords).raise_for_status().json()


def stored(rig):
    return {path.name for path in (rig.farm.settings.data_dir / "store").glob("??/*")}


@pytest.fixture
def quick_rig(tmp_path):
    """For what does not depend on the database."""
    with closing(Rig(tmp_path / "data")) as rig:
        yield rig


@pytest.fixture
def at_the_worker(quick_rig, tmp_path, monkeypatch):
    """Gives a job to a worker's own code. Returns the `Job` that it would run, and its notes."""

    def run(job_id):
        jobs, folder = [], tmp_path / f"job-{job_id}"
        monkeypatch.setattr(
            "allwheel_workers.attempt._run", lambda _lease, job, *_: jobs.append(job)
        )
        with closing(Connection(quick_rig.url, "admin")) as service:
            lease = Lease(service, int(job_id), 45)
            assignment = lease.claim(quick_rig.worker().id)
            runner, settings = (
                SimpleNamespace(is_isolated=True, libc_minor=lambda *_: 28),
                BuilderSettings(image="manylinux_2_28"),
            )
            outcome = attempt(lease, assignment, runner, settings, folder, disposable=False)
            assert not outcome.failure
            lease.finish(outcome)
        return jobs[0], " ".join(event["text"] for event in quick_rig.events({"id": job_id}))

    return run


@pytest.fixture
def submit_by_name(quick_rig, index, allwheel, monkeypatch):  # noqa: F811
    monkeypatch.setenv("ALLWHEEL_URL", quick_rig.url)
    monkeypatch.setenv("ALLWHEEL_TOKEN", "admin")
    quick_rig.worker()
    index.add_sdist("fast")

    def run(*flags):
        status, out, err = allwheel("submit", "fast", "--json", *flags)
        assert status == 0, err
        return json.loads(out), err

    return run


def test_submit_brings_both_to_the_job(quick_rig, index, submit_by_name, at_the_worker, tmp_path):  # noqa: F811
    # The farm's Python decides, and not the client's.
    quick_rig.configure(pythons=("3.13",))
    wheels = [
        index.add_wheel("fast", tag=f"cp{each}-cp{each}-manylinux2014_x86_64")
        for each in (311, 312, 313)
    ]
    write_files(tmp_path, {"app/bench.py": PRIVATE})
    build, _ = submit_by_name("--workload", "app", "--benchmark-command", "python bench.py")

    job, _ = at_the_worker(build["jobs"][0]["id"])
    assert (job.reference.name, sha256_of(job.reference)) == (wheels[2].name, sha256_of(wheels[2]))
    root = unpack_workload(job.workload, tmp_path / "got", BuilderSettings().source_limits)
    assert (root / "bench.py").read_text() == PRIVATE
    assert len(stored(quick_rig)) == 3
    assert str(tmp_path) not in json.dumps(build)


@pytest.fixture
def checkout(tmp_path):
    """It has a tracked workload, two ignored files and an untracked one."""
    toml = (
        "[project]\nname = 'fast'\nversion = '1'\n[tool.allwheel]\nworkload ="
        " 'app'\nbenchmark-command = 'true'"
    )
    commit(
        tmp_path / "fast",
        {"pyproject.toml": toml, "app/rows.csv": PRIVATE, ".gitignore": ".env\n*.h"},
    )
    return write_files(tmp_path / "fast", {".env": "", "table.h": "", "new.c": ""})


def test_a_folder_reaches_the_job_as_tracked_with_its_workload_apart(
    quick_rig, checkout, at_the_worker, tmp_path
):
    quick_rig.worker()
    with Client(quick_rig.url, "admin") as client:
        with pytest.raises(InputError, match=r"new\.c"):
            client.submit(checkout)
        assert not stored(quick_rig)
        build = client.submit(checkout, {"include": ["new.c"]})
        with pytest.raises(InputError, match="uploads nothing"):
            client.retry(build.id, {"include": ["table.h"]})
    job, _ = at_the_worker(build.jobs[0].id)
    assert files_in(unpack(job.source, tmp_path / "source")) == {
        "pyproject.toml",
        ".gitignore",
        "new.c",
    }
    assert files_in(
        unpack_workload(job.workload, tmp_path / "got", BuilderSettings().source_limits)
    ) == {"rows.csv"}


def test_a_failed_build_names_the_ignored_files(quick_rig, checkout, allwheel, monkeypatch, caplog):  # noqa: F811
    worker, wait = quick_rig.worker(), Client.wait

    def fail_and_wait(client, build_id, **keywords):
        worker.claim({"id": client.build(build_id).jobs[0].id}).fail("table.h: No such file")
        return wait(client, build_id, **keywords)

    monkeypatch.setattr(Client, "wait", fail_and_wait)
    monkeypatch.setenv("ALLWHEEL_URL", quick_rig.url)
    monkeypatch.setenv("ALLWHEEL_TOKEN", "admin")
    assert allwheel("submit", checkout)[0] == 2
    status, _, said = allwheel("submit", checkout, "--include", "new.c", "--wait")
    assert status == 1
    assert "table.h, .env" in said.partition("No such file")[2]
    with Client() as client:
        client.wait(client.submit(checkout, {"include": ["new.c"]}).id)
    assert "table.h, .env" in caplog.messages[-1]


def test_the_source_never_goes_without_its_reference(quick_rig, index, submit_by_name, allwheel):  # noqa: F811
    index.add_wheel(
        "fast", tag="cp311-cp311-manylinux2014_x86_64", files=[f"tests/{n}.txt" for n in range(500)]
    )
    quick_rig.configure(max_upload_bytes=20_000)
    status, _, said = allwheel("submit", "fast")
    assert (status, "ALLWHEEL_MAX_UPLOAD_BYTES" in said, stored(quick_rig)) == (2, True, set())


def test_a_reference_that_does_not_install_holds_the_wheel(
    quick_rig,
    index,  # noqa: F811
    submit_by_name,
    at_the_worker,
):
    index.add_wheel("fast", tag="cp311-cp311-manylinux_2_34_x86_64")
    job, _ = at_the_worker(submit_by_name()[0]["jobs"][0]["id"])
    assert (job.reference, [each.code for each in job.findings]) == (None, ["reference-unusable"])


def test_a_retry_adds_no_python_whose_published_wheel_it_lacks(quick_rig):
    build = submit(quick_rig, reference())
    with Client(quick_rig.url, "admin") as client:
        client.cancel(build["id"])
        with pytest.raises(InputError, match="no published wheel for cp312"):
            client.retry(build["id"], {"python": ["3.11", "3.12"]})
        assert client.retry(build["id"], {"from-source": True, "accept": ["slower"]}).options[
            "from-source"
        ]


def test_a_wrong_file_is_refused_and_leaves_nothing(quick_rig):
    rig, (_, (name, content)) = quick_rig, reference()
    rig.worker()
    rig.configure(max_unpacked_bytes=5000)

    def with_member(member, text):
        with zipfile.ZipFile(packed := io.BytesIO(content), "a", zipfile.ZIP_DEFLATED) as wheel:
            wheel.writestr(member, text)
        return "reference", (name, packed.getvalue())

    for files, options, cause in [
        ([("reference", ("tiny.zip", content))], {}, "not named like a wheel"),
        ([("reference", (name, b"text"))], {}, "damaged"),
        ([("reference", (None, name))], {}, "-F reference=@FILE"),
        ([reference(stem="other-1.0")], {}, "the source is tiny 1.0"),
        ([reference(stem="tiny-2.0")], {}, "the source is tiny 1.0"),
        ([reference(name="other")], {}, "names another project"),
        ([reference("cp312-cp312-manylinux2014_x86_64")], {}, "would not choose it"),
        (
            [reference(), reference("cp39-abi3-manylinux2014_x86_64")],
            {},
            "abi3.*would not choose it",
        ),
        ([with_member("tiny-1.0.dist-info/allwheel.json", "{}")], {}, "Allwheel built it"),
        ([with_member("zeros", "0" * 6000)], {}, "reference unpacks to more"),
        ([workload()], {}, "only used by benchmark-command"),
        ([workload(), workload("2")], BENCHMARK, "more than one"),
        ([workload("0" * 6000)], BENCHMARK, "workload unpacks to more"),
        (
            [("workload", ("a", source(files={"../../out": ""})))],
            BENCHMARK,
            "workload.*leaves the archive",
        ),
        (
            [],
            {**BENCHMARK, "workload": str(rig.farm.settings.data_dir)},
            "not a folder within the source",
        ),
        ([], {**BENCHMARK, "workload": ".."}, "not a folder within the source"),
    ]:
        refusal = upload(rig, *files, options=options)
        assert refusal.status_code in (400, 413), cause
        assert re.search(cause, refusal.json()["error"]["message"])
    assert not stored(rig)
    assert not list(rig.farm.store.scratch.iterdir())


def test_both_count_in_what_makes_two_uploads_the_same(quick_rig):
    quick_rig.worker()
    one, other = reference(), reference()
    uploads = [[], [one], [other], [workload()], [workload("2")], [one, workload()]]
    first, second = (
        [submit(quick_rig, *files, options=BENCHMARK)["id"] for files in uploads] for _ in range(2)
    )
    assert first == second
    assert len(set(first)) == len(uploads)


def test_they_are_kept_for_the_job_and_a_retry_and_then_expire(rig):
    worker, files = (
        rig.worker(),
        [reference(), reference("cp312-cp312-manylinux2014_x86_64"), workload()],
    )
    for_311, for_312, private = (sha256(content) for _, (_, content) in files)
    build = submit(rig, *files, options={**BENCHMARK, "python": ["3.11", "3.12"]})
    unrelated = worker.claim(rig.submit(source("other"))["jobs"][0])
    rig.scheduler.tidy(time.time() + 31 * DAY)
    assert stored(rig) >= {for_311, for_312, private}

    def fetch(lease, digest):
        return rig.http.get(
            f"/internal/jobs/{lease.job_id}/files/{digest}", headers={LEASE_HEADER: lease.secret}
        )

    worker.claim(build["jobs"][0]).fail()
    again = rig.http.post(f"/api/v1/builds/{build['id']}/retry").json()
    first = worker.claim(again["jobs"][0])
    assert (first.assignment["reference"]["sha256"], first.assignment["workload_sha256"]) == (
        for_311,
        private,
    )
    assert [fetch(first, each).status_code for each in (for_311, private, for_312)] == [
        200,
        200,
        404,
    ]
    assert fetch(first, private).headers["Cache-Control"] == "no-store"
    assert fetch(unrelated, private).status_code == 404
    first.succeed()
    assert fetch(first, private).status_code == 409
    second = worker.claim(again["jobs"][1])
    assert second.assignment["reference"]["sha256"] == for_312
    second.succeed()

    assert len(rig.http.get("/api/v1/projects/tiny/wheels").json()["items"]) == 2
    assert [rig.http.get(f"/files/{name}").status_code for _, (name, _) in files] == [404] * 3
    rig.scheduler.tidy(time.time() + 99 * DAY)
    assert stored(rig).isdisjoint({for_311, for_312, private})
    assert rig.http.post(f"/api/v1/builds/{again['id']}/retry").status_code == 410


def test_a_stored_build_can_be_sent_again_with_other_options(quick_rig):
    rig, worker = quick_rig, quick_rig.worker()
    build = submit(rig, reference(), workload(), options=BENCHMARK)
    worker.claim(build["jobs"][0]).fail()
    with rig.farm.database.reading() as session:
        caller = find_caller(session, "admin")

    def files_with(changes):
        again = rig.get({"id": intake.retry(rig.farm, caller, build["id"], changes)})
        assignment = worker.claim(again["jobs"][0]).assignment
        return bool(assignment["reference"]), bool(assignment["workload_sha256"])

    assert files_with({"python": ["3.11"]}) == (True, True)
    assert files_with(dict.fromkeys(build["options"])) == (True, False)


def test_its_output_is_only_for_the_projects_uploaders(quick_rig):
    rig, worker = quick_rig, quick_rig.worker()
    build = submit(rig, workload(), options=BENCHMARK)
    lease, step = (
        worker.claim(build["jobs"][0]),
        {"stage": "benchmark", "text": f"error: {PRIVATE}"},
    )
    lease.beat({**step, "kind": "started"}, step, {**step, "kind": "failed"})
    lease.fail(PRIVATE, stage="benchmark", log_tail=PRIVATE)
    showing = ["/", "/builds/1", "/jobs/1/lines?last=9", "/api/v1/jobs/1/events"]
    showing += ["/api/v1/builds", "/api/v1/builds/1", "/api/v1/builds/1/log"]

    def places_that_show_it(token):
        headers = bearer(token) if token else {}
        replies = {url: rig.anonymous.get(url, headers=headers) for url in showing}
        replies["stream"] = rig.anonymous.get(
            "/builds/1", headers={**headers, "Accept": "text/event-stream"}
        )
        assert all(reply.status_code in (200, 401, 403) for reply in replies.values())
        return [place for place, reply in replies.items() if "salary" in reply.text]

    for token in ("admin", rig.new_token("upload"), rig.new_token("upload", ["tiny"])):
        assert places_that_show_it(token) == [*showing, "stream"]
    reader = rig.new_token("read")
    for token in (
        None,
        "unknown",
        reader,
        rig.new_token("worker"),
        rig.new_token("upload", ["other"]),
    ):
        assert places_that_show_it(token) == []

    with Client(rig.url, reader) as client:
        seen = client.wait("1", on_event=lambda *_: pytest.fail("an event"))
        assert (seen.state, seen.output_withheld, seen.failure.stage) == (
            "failed",
            True,
            "benchmark",
        )
        with pytest.raises(RefusalError, match="upload role"):
            list(client.events("1"))
