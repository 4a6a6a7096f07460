"""Which wheels may take a published one's place: by their verdicts, and by where their files came
from.
"""

import json
import threading

import pytest
from click.testing import CliRunner
from sqlalchemy import select, update

from allwheel._cli.main import cli
from allwheel._driver.protocol import KEEP_PUBLISHED, Gain
from allwheel._model.findings import Weighed
from allwheel._model.report import BinaryReport
from allwheel._model.verdict import findings_of
from allwheel_service import background
from allwheel_service.builds import reports
from allwheel_service.db.models import WheelRow
from allwheel_service.store import StoreUnavailableError
from support.farm_rig import played_wheel, source
from support.farm_servers import eventually
from support.installers import INSTALLERS
from support.package_index import CPYTHON, MACHINE
from support.reports import report_with
from support.upstream_index import JSON, LINUX, MACOS, PURE

OURS = {"arch": MACHINE, "platform": "manylinux_2_28"}
HELD = {
    "findings": [
        Weighed("step-left-out", "before-all", "The build went without before-all.", "hold")
    ]
}
# As commit cd75ddd reported a rebuild by name, and one whose recipe took a library from the image.
REBUILD = {"name": "tiny", "version": "1.0", "must-contain": ["tiny/_core.so"]}
EARLIER = {"verdict": None, "published": None, "tests_ran": True, "options": REBUILD}
GRAFTED = {
    "binaries": [
        BinaryReport(
            path="tiny.libs/libxml2-0a1b2c3d.so.2.9.14", kind="grafted", seen_by_shim=False
        )
    ]
}
each_installer = pytest.mark.parametrize("installer", INSTALLERS)


def rebuild(rig, upstream, name="tiny", **result):
    _, linux, _ = upstream.release(name)
    return rig.publish(name, references=[upstream.file(linux)], **OURS, **result)


def yanked(rig, wheel):
    files = (
        rig.http.get(f"/simple/{wheel['project']}/", headers={"Accept": JSON})
        .raise_for_status()
        .json()["files"]
    )
    return next(file["yanked"] for file in files if file["filename"] == wheel["filename"])


def verdicts(rig):
    with rig.farm.database.reading() as session:
        return dict(session.execute(select(WheelRow.project, WheelRow.verdict)).all())


def as_after_the_migration(rig):
    with rig.farm.database.writing() as session:
        session.execute(update(WheelRow).values(verdict=None, base_sha256=None))


def lose_report(rig, project):
    with rig.farm.database.reading() as session:
        sha256 = session.scalar(select(WheelRow.report_sha256).where(WheelRow.project == project))
    (rig.farm.settings.data_dir / "store" / sha256[:2] / sha256).unlink()
    reports._summary_in.cache_clear()


def run(rig, *arguments):
    return CliRunner().invoke(
        cli, arguments, env={"ALLWHEEL_URL": rig.url, "ALLWHEEL_TOKEN": "admin"}
    )


@each_installer
def test_a_held_wheel_gives_way_only_to_a_published_one(rig, upstream, install, installer):
    rebuild(rig, upstream, "fit", gain_over_published=Gain(0.99, 0.9, 1.1, 9))
    for name in ("held", "pinned", "lost"):
        rebuild(rig, upstream, name, **HELD)
    for name, tag in (("alone", MACOS), ("pure", PURE)):
        upstream.add_sdist(name)
        upstream.add_wheel(name, tag=tag)
        rig.publish(name, **OURS, **HELD)
    rig.publish("private", **OURS, **HELD)
    lose_report(rig, "lost")
    assert install(
        installer, rig.url, "fit", "held", "pinned==1.0", "lost", "alone", "pure", "private"
    ) == {
        *("farm fit-1.0", "farm alone-1.0", "farm private-1.0"),
        *("upstream held-1.0", "upstream pinned-1.0", "upstream lost-1.0", "upstream pure-1.0"),
    }


@each_installer
def test_a_lock_that_names_a_held_wheel_installs_it(rig, upstream, install, installer):
    by_url, by_hash = (rebuild(rig, upstream, name, **HELD) for name in ("named", "hashed"))
    lock = [
        f"named @ {by_url['url']} --hash=sha256:{by_url['sha256']}",
        f"hashed==1.0 --hash=sha256:{by_hash['sha256']}",
    ]
    # uv would rank it above the published wheel, so only its build's own page shows it to uv.
    flags = ["--find-links", f"{rig.url}/builds/2/links"] if installer == "uv" else []
    assert install(installer, rig.url, *lock, flags=flags) == {"farm named-1.0", "farm hashed-1.0"}


@each_installer
def test_wheels_from_before_verdicts_are_judged_by_their_reports(rig, upstream, install, installer):
    rebuild(rig, upstream, "plain", **EARLIER)
    rebuild(rig, upstream, "older", **EARLIER, **GRAFTED)
    rebuild(rig, upstream, "lost", **EARLIER)
    as_after_the_migration(rig)
    lose_report(rig, "lost")
    expected = {"farm plain-1.0", "upstream older-1.0", "upstream lost-1.0"}
    assert install(installer, rig.url, "plain", "older==1.0", "lost") == expected
    reports.judge_earlier_wheels(rig.farm)
    assert verdicts(rig) == {"plain": "fit", "older": "held", "lost": None}


def test_a_store_that_is_away_is_waited_for(rig, upstream, monkeypatch):
    rebuild(rig, upstream, **EARLIER)
    as_after_the_migration(rig)
    reports._summary_in.cache_clear()
    asked = threading.Event()

    def away(_sha256):
        asked.set()
        raise StoreUnavailableError("The store does not answer.")

    monkeypatch.setattr(background, "_PAUSE_SECONDS", 0.05)
    with monkeypatch.context() as outage:
        outage.setattr(rig.farm.store, "read", away)
        assert rig.http.get("/simple/tiny/").status_code == 503
        assert rig.get({"id": 1})["wheels"][0]["verdict"] is None
        asked.clear()
        with background.running(rig.farm, rig.url):
            eventually(asked.is_set, "the first try")
            outage.undo()
            eventually(lambda: verdicts(rig) == {"tiny": "fit"}, "the verdict")


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({"warnings": ["As accepted, the wheel lacks what the published one has: a.so."]}, []),
        ({"warnings": ["2 tests were set aside, as each fails on the reference: a, b."]}, []),
        ({"warnings": ["1 test was set aside, as it is skipped only here: a."]}, ["test-skips"]),
        (
            {
                "warnings": [
                    "With no forwarder, these can crash on a CPU below x86_64_v3 instead: a.so."
                ]
            },
            ["no-cpu-check"],
        ),
        (
            {"ignored_settings": {"a part of before-all": "the source distribution lacks ci/a.sh"}},
            ["step-left-out"],
        ),
        ({"options": {**REBUILD, "system-packages": ["libxml2"]}}, ["library-differs"]),
        ({**GRAFTED, "options": {"must-contain": ["tiny/_core.so"]}}, []),
        ({"tests_ran": False}, ["no-tests"]),
        ({"tests_ran": False, "options": {"find-tests": False}}, []),
    ],
)
def test_what_counts_in_an_earlier_report(fields, codes):
    assert [
        each.code for each in findings_of(report_with(**EARLIER | fields)) if each.stands
    ] == codes


@pytest.mark.parametrize("results", [({}, HELD), (HELD, {})])
def test_a_wheel_is_fit_only_if_each_of_its_jobs_says_so(rig, results, tmp_path):
    worker = rig.worker()
    archive = tmp_path / "tiny-1.0.tar.gz"
    archive.write_bytes(source())
    build = rig.submit(archive.read_bytes(), {"python": ["3.11", "3.12"]})
    for job, result in zip(build["jobs"], results, strict=True):
        worker.claim(job).succeed(tags="cp311-abi3", **result)
    build = rig.get(build)
    assert [wheel["verdict"] for wheel in build["wheels"]] == ["held"]
    assert build["summary"].startswith("Held for step-left-out")
    said = run(rig, "submit", str(archive), "--python=3.11", "--python=3.12", "--wait").output
    assert [
        text
        for text in ("on Python 3.11", "on Python 3.12", "--accept step-left-out")
        if text not in said
    ] == []
    as_after_the_migration(rig)
    reports.judge_earlier_wheels(rig.farm)
    assert verdicts(rig) == {"tiny": "held"}


def test_without_an_upstream_a_reference_shows_that_there_is_a_published_wheel(
    start_farm, upstream
):
    rig = start_farm(None)
    held = rebuild(rig, upstream, **HELD)
    assert (bool(yanked(rig, held)), yanked(rig, rig.publish("own", **HELD))) == (True, False)
    assert "--find-links" not in rig.http.get("/projects/tiny").text
    assert [
        rig.http.get(f"/{path}/links").status_code for path in ("projects/tiny/1.0", "builds/1")
    ] == [404, 200]


def test_a_wheel_that_was_never_compared_gives_way_once_there_is_a_published_one(rig, upstream):
    upstream.add_sdist("tiny")
    uncompared, accepted = rig.publish(given={}, **OURS), rig.publish(**OURS)
    assert yanked(rig, uncompared) is False
    upstream.add_wheel("tiny")
    assert ("never compared" in yanked(rig, uncompared), yanked(rig, accepted)) == (True, False)


def test_a_base_wheel_that_the_upstream_does_not_list_counts_as_a_patched_source(rig, upstream):
    upstream.release("tiny")
    patched = [(f"tiny-1.0-{LINUX}.whl", played_wheel("tiny-1.0", "Name: tiny\nVersion: 1.0\n"))]
    token = rig.new_token("upload")
    assert rig.upload(references=patched, token=token).json()["error"]["code"] == "shadows_upstream"
    assert (
        rig.upload(options={"from-source": True}, references=patched, token=token).status_code
        == 202
    )
    rig.publish(references=patched, **OURS)
    assert rig.http.get("/api/v1/names/tiny").json()["private"]


def test_withdrawing_the_base_wheel_recalls_ours(rig, upstream):
    on_base = rebuild(rig, upstream)
    base = upstream.projects["tiny"][0]
    from_source = rig.publish(references=[upstream.file(base)], given={"from-source": True}, **OURS)
    assert (base["filename"], yanked(rig, on_base)) == (
        f"tiny-1.0-{CPYTHON}-{CPYTHON}-manylinux_2_17_{MACHINE}.whl",
        False,
    )
    base["yanked"] = "wrong sums"
    assert ("wrong sums" in yanked(rig, on_base), yanked(rig, from_source)) == (True, False)
    upstream.projects["tiny"].remove(base)
    assert (rig.http.get(on_base["url"]).status_code, yanked(rig, from_source)) == (410, False)


def test_summaries_lead_with_the_verdict_and_say_how_to_accept(rig, upstream):
    rebuild(rig, upstream, **HELD)
    sentence = rig.get({"id": 1})["summary"]
    assert sentence.startswith("Held for step-left-out")
    status = run(rig, "status", "1").output
    assert status.splitlines()[1] == sentence
    assert (
        "--accept step-left-out:before-all" in status,
        "Accepted by the user (no-tests)" in status,
    ) == (True, True)
    assert "Held for step-left-out" in run(rig, "status").output
    assert json.loads(run(rig, "status", "1", "--json").output)["wheels"][0]["verdict"] == "held"
    for path in ("/", "/builds/1", "/projects", "/projects/tiny"):
        assert sentence in rig.http.get(path).text, path
    assert "<code>step-left-out:before-all</code>" in rig.http.get("/builds/1").text


def test_a_package_that_is_kept_as_published_is_no_bare_failure(rig, upstream):
    upstream.release("tiny")
    worker = rig.worker(arch=MACHINE)
    rig.http.put("/api/v1/follows/tiny").raise_for_status()
    cause = (
        "keep the published wheel. None of our binaries can take the place of the publisher's.\nIt"
        " needs libz."
    )
    worker.claim(rig.get({"id": 1})["jobs"][0]).fail(cause, stage="assemble", code=KEEP_PUBLISHED)
    pages = [rig.http.get(path).text for path in ("/", "/builds/1", "/follows")]
    for text in (*pages, run(rig, "status", "1").output, run(rig, "status").output):
        assert ("kept as published" in text.lower(), "needs libz" in text) == (True, True), text
        assert "ssemble failed" not in text


def test_a_follow_takes_over_no_accepted_finding(rig, upstream):
    accepting = {"accept": ["library-version"], "accept-loss": ["a.so"], "from-source": True}
    rebuild(rig, upstream, given=accepting)
    follow = rig.http.put("/api/v1/follows/tiny", params={"like": 1}).raise_for_status().json()
    assert follow["options"] == {"archs": [MACHINE], "from-source": True}


@each_installer
def test_a_held_wheel_for_every_python_gives_way_too(rig, upstream, install, installer):
    upstream.add_sdist("tiny")
    published = upstream.add_wheel("tiny", tag=f"py3-none-manylinux_2_17_{MACHINE}")
    rig.publish(references=[upstream.file(published)], tags="py3-none", **OURS, **HELD)
    assert install(installer, rig.url, "tiny==1.0") == {"upstream tiny-1.0"}


def test_a_build_serves_other_pins_unless_it_installed_one_that_moved(start_farm):
    rig = start_farm(None)
    worker = rig.worker()
    archive = source()
    first = rig.submit(archive, {"pins": ["tool==1", "tester==1", "other==1"]})
    installed = {"build_requirements": ["Tool==1"], "test_requirements": ["tester==1"]}
    worker.claim(first["jobs"][0]).succeed(options=first["options"], **installed)
    stored = (
        rig.farm.settings.data_dir / "store" / first["source_sha256"][:2] / first["source_sha256"]
    )
    stored.unlink()
    assert rig.submit(archive, {"pins": ["tool==1", "tester==1", "other==2"]})["id"] == first["id"]
    # A retry needs the source, and sending it again is what brings back one that has expired.
    assert stored.exists()
    for pins in (["tool==2", "tester==1"], ["tool==1", "tester==2"]):
        assert rig.submit(archive, {"pins": pins})["id"] != first["id"]
