"""What the lists of builds, projects and workers tell an operator."""

import html
import re
from pathlib import Path

import pytest

from allwheel import Client
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION, Gain
from allwheel._errors import InputError
from allwheel._lockfiles.builders import FarmBuilder
from allwheel._lockfiles.entries import Entry
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._source.config.setup_script import likely_name
from allwheel_service.dashboard import project_pages
from support.dashboard_scenes import COMPILER_OUTPUT, X86, Job, running_job, text_of
from support.farm_rig import bearer, source
from support.reports import level_report
from support.user_machine import allwheel  # noqa: F401

SETUP = "from setuptools import setup\nsetup(name='Fast_Lib')"


@pytest.fixture
def command(rig, allwheel, monkeypatch):  # noqa: F811
    """What the command line prints about the rig."""
    monkeypatch.setenv("ALLWHEEL_URL", rig.url)
    monkeypatch.setenv("ALLWHEEL_TOKEN", "admin")

    def run(*arguments):
        status, out, err = allwheel(*arguments)
        assert status == 0, err
        return out + err

    return run


def listed(rig, query):
    return re.findall(r'id="build-(\d+)"', rig.http.get(f"/?{query}").text)


@pytest.mark.parametrize(
    ("script", "name"),
    [
        (SETUP, "fast-lib"),
        ("NAME = 'a'\nsetuptools.setup(name=NAME, ext_modules=[Extension(name='b')])", "a"),
        ("facts = dict(name='a')\nsetup(**facts)", "a"),
        ("\ufefftry:\r\n  setup(**{'name': 'a'})\r\nexcept E:\r\n  setup(name='a', x='\\d')", "a"),
        ("name = 'a'\nif gpu: name = 'b'\nsetup(name=name)", None),
        ("setup(name=about.name)", None),
        ("setup(name='not a name')", None),
        ("print 'old'", None),
    ],
)
def test_a_name_is_read_from_setup_py_only_where_it_is_plain(tmp_path, script, name):
    (tmp_path / "setup.py").write_text(script)
    assert likely_name(tmp_path) == name


def test_failed_builds_are_found_by_a_name_that_only_setup_py_has_and_by_part_of_it(rig):
    worker = rig.worker()
    for archive, filename in (
        (source(None, more=SETUP), "a.zip"),
        (source(None), "Slow_100%.zip"),
        (source("fast"), "b"),
    ):
        worker.claim(rig.submit(archive, filename=filename)["jobs"][0]).fail()
    assert listed(rig, "project=fast.lib&state=failed") == ["1"]
    assert listed(rig, "project=AST&state=failed") == ["3", "1"]
    assert listed(rig, "project=fast&exact=1") == ["3"]
    assert listed(rig, "project=slow") == listed(rig, "project=%25") == ["2"]
    assert listed(rig, "project=%232") == ["2"]
    assert listed(rig, "project=fast+1.0") == listed(rig, "project=fast==1.0") == ["3"]
    for query, expected in (
        ("project=fast", ["3"]),
        ("project=Fast_Lib", ["1"]),
        ("search=fast", ["3", "1"]),
    ):
        assert [
            each["id"] for each in rig.http.get(f"/api/v1/builds?{query}").json()["items"]
        ] == expected


@pytest.mark.parametrize("script", ["setup(name='learned')", "setup(name=compute())"])
def test_a_token_limited_to_such_a_project_builds_it_again_and_cancels(rig, script):
    worker, own, other = (
        rig.worker(),
        *(bearer(rig.new_token("upload", [name])) for name in ("learned", "other")),
    )
    worker.claim(rig.submit(source(None, more=script))["jobs"][0]).succeed()
    assert rig.http.post("/api/v1/builds/1/retry").json()["project"] is None
    assert ">Cancel build<" in rig.http.get("/builds/2", headers=own).text
    for action in ("2/cancel", "2/retry"):
        assert rig.http.post(f"/api/v1/builds/{action}", headers=other).status_code == 403
        build = rig.http.post(f"/api/v1/builds/{action}", headers=own).raise_for_status().json()
    # The name was only likely, so the token must not publish under another.
    metadata = "Metadata-Version: 2.1\nName: other\nVersion: 1.0"
    lease = worker.claim(build["jobs"][0])
    filename = f"other-1.0-{lease.assignment['build_tag']}-cp311-cp311-linux_x86_64.whl"
    lease.succeed(filename=filename, metadata=metadata)
    assert "but the project is learned" in rig.get(build)["failure"]["cause"]


def test_a_name_that_one_token_chose_gives_it_nothing_of_anothers_upload(rig):
    archive, limited = source(None), rig.new_token("upload", ["learned"])
    rig.worker().claim(rig.submit(archive, {"name": "learned"}, token=limited)["jobs"][0]).succeed()
    assert rig.submit(archive)["likely_project"] is None
    assert rig.http.post("/api/v1/builds/2/cancel", headers=bearer(limited)).status_code == 403


def test_a_name_that_one_job_told_serves_a_limited_token_though_the_build_failed(rig):
    worker, jobs = rig.worker(), rig.submit(source(None), {"python": ["3.11", "3.12"]})["jobs"]
    worker.claim(jobs[0]).succeed()
    worker.claim(jobs[1]).fail()
    limited = bearer(rig.new_token("upload", ["learned"]))
    assert rig.http.post("/api/v1/builds/1/retry", headers=limited).json()["project"] == "learned"


def test_a_guessed_name_does_not_open_a_workload(rig):
    worker = rig.worker()
    files = {
        "source": source(None, more=SETUP),
        "workload": ("work.tar", source(files={"run.py": ""})),
    }
    build = rig.http.post(
        "/api/v1/builds", files=files, data={"options": '{"benchmark-command": "python run.py"}'}
    )
    worker.claim(build.json()["jobs"][0]).fail()
    limited = bearer(rig.new_token("upload", ["fast-lib"]))
    assert rig.http.get("/api/v1/builds/1/log", headers=limited).status_code == 403
    changed = {"options": {"benchmark-command": "cat run.py"}}
    assert (
        rig.http.post("/api/v1/builds/1/resubmit", json=changed, headers=limited).status_code == 403
    )
    assert rig.http.post("/api/v1/builds/1/resubmit", json=changed).status_code == 202


def test_a_build_waits_for_the_missing_worker_rather_than_for_its_own_job(rig):
    worker, absent = rig.worker(arch="aarch64"), rig.worker()
    jobs = rig.submit(options={"python": ["3.11", "3.12"], "archs": ["aarch64", "x86_64"]})["jobs"]
    worker.claim(jobs[0])
    absent.announce("stopped")
    assert re.search(f"#1 tiny .* runs {X86[-1]}; none is online", text_of(rig, "/workers"))


def test_the_workers_page_says_which_builds_wait_and_why(rig, command):
    rig.submit(source("early"))
    text = text_of(rig, "/workers")
    assert re.search("#1 early .* the farm's first worker.* No level yet 1 queued", text)
    assert 'allwheel_jobs{level="none",state="queued"} 1.0' in rig.http.get("/metrics").text
    worker = rig.worker()
    rig.dispatch()
    assert "is online, so" not in text_of(rig, "/workers")
    worker.announce("stopped")
    assert re.search(
        f"No worker is online.*#1 early .* runs {X86[-1]}; none is online", text_of(rig, "/workers")
    )
    assert re.search("early 1.0 .* none is online", command("status", "--workers"))


def test_a_build_whose_worker_stops_is_queued_with_the_reason(rig, command):
    worker = rig.worker()
    job = rig.submit(options={"python": ["3.11", "3.12"]})["jobs"][0]
    worker.claim(job)
    worker.announce("stopped")
    assert listed(rig, "state=queued") == ["1"]
    for text in (
        text_of(rig, "/"),
        text_of(rig, "/builds/1"),
        text_of(rig, "/workers"),
        command("status", "1"),
    ):
        assert "none is online" in text
        assert "ended while it ran the job" in text
    assert (
        float(re.search(r"\nallwheel_oldest_queued_seconds (.*)", rig.http.get("/metrics").text)[1])
        > 0
    )
    lease = rig.worker().claim(job)
    assert listed(rig, "state=running") == ["1"]
    lease.succeed()
    assert listed(rig, "state=queued") == ["1"]


def test_retiring_the_only_worker_of_a_level_warns_of_what_then_happens(rig, command):
    newest, older = rig.worker(), rig.worker(top=2)
    for name, levels in (("named", [X86[0], X86[3]]), ("any", []), ("low", X86[:2])):
        rig.submit(source(name), {"levels": levels})
    check = "/api/v1/workers/{}/retire-check".format
    assert rig.http.get(check(newest.id)).json() == {
        "failing": ["1"],
        "reduced": ["2"],
        "waiting": [],
        "levels_offline": X86[3:],
    }
    warnings = re.findall('data-warning="(.+?)">', rig.http.get("/workers").text)
    assert len(warnings) == 1
    assert "will fail" in warnings[0]
    assert f"Warning: {html.unescape(warnings[0])}" in command("worker", "--retire", newest.id)
    rig.dispatch()
    assert listed(rig, "state=failed") == ["1"]
    assert rig.http.get(check(older.id)).json()["waiting"] == ["2", "3"]


def test_retiring_the_only_online_worker_warns_though_an_offline_one_has_its_levels(rig):
    worker, other = rig.worker(), rig.worker()
    assert not re.findall('data-warning="([^"]+)"', rig.http.get("/workers").text)
    other.announce("stopped")
    check = rig.http.get(f"/api/v1/workers/{worker.id}/retire-check").json()
    assert check["levels_offline"] == X86
    (warning,) = re.findall('data-warning="([^"]+)"', rig.http.get("/workers").text)
    assert X86[0] in warning


def test_a_projects_page_is_paged_by_version(rig, monkeypatch):
    monkeypatch.setattr(project_pages, "_VERSIONS_PER_PAGE", 2)
    for version in ("1.9", "1.10", "1.2"):
        rig.publish(version=version)
    first = rig.http.get("/projects/tiny").text
    (older,) = re.findall('rel="next" href="(.*?)"', first)
    second = rig.http.get(f"/projects/tiny{older}").text
    versions = [re.findall('id="version-(.*?)"', each) for each in (first, second)]
    assert versions == [["1.10", "1.9"], ["1.2"]]
    assert 'rel="next"' not in second


@pytest.mark.parametrize(
    ("gain", "look", "words"),
    [
        (Gain(0.32, 0.3, 0.34, 9), "held", "slower than its lowest level (0.32x)"),
        (Gain(1.09, 1.01, 1.2, 9), "succeeded", "no clear difference from its lowest level"),
    ],
)
def test_a_builds_page_opens_with_its_verdict_and_neither_loss_nor_noise_is_a_gain(
    rig, command, gain, look, words
):
    levels = [level_report(X86[0], gain=Gain(1, 1, 1, 9)), level_report(X86[2], gain=gain)]
    rig.publish(levels=levels)
    assert f'id="verdict" class="notice {look}"' in rig.http.get("/builds/1").text
    for text in (text_of(rig, "/builds/1"), text_of(rig, "/"), command("status", "1")):
        assert words in text
        assert "as fast" not in text


def test_a_failure_advises_the_forms_options_and_no_flags(rig):
    running_job(rig).lease.fail("it lacks a library. Pass --system-packages, or --no-find-tests.")
    for path in ("/", "/builds/1"):
        text = text_of(rig, path)
        assert "“system-packages”" in text
        assert not re.search("--(system-packages|no-find-tests)", text)


def test_a_groups_page_has_the_commands_rows_and_counts_and_no_private_text(rig):
    def rebuild(name, result, reason, build_id=None):
        return Rebuild(Entry(name, None), result, reason=reason, build_id=build_id)

    rig.publish("quick"), rig.publish("even")
    running_job(rig, "refused").lease.fail("it differs", code=KEEP_PUBLISHED)
    rebuilds = [
        rebuild("quick", "built", "", "1"),
        rebuild("even", "kept", "ours is not clearly faster", "2"),
        rebuild("refused", "kept", "secret output", "3"),
        rebuild("six", "skipped", "it is pure Python"),
        rebuild("https://example.org/a.zip?key=secret", "skipped", "it is from no index"),
    ]
    with Client(rig.url, "admin") as client:
        rebuilds[1].wheels = client.wheels("even")
        FarmBuilder(client, print, None, None, "auto", None).gather(Path("r.txt"), {}, rebuilds)
    text = text_of(rig, "/groups/1")
    assert "1 built, 2 kept as published, 2 skipped" in text
    assert "even 1.0 Kept as published Ours is not clearly faster" in text
    assert "six Skipped It is pure Python. A path or URL Skipped" in text
    assert "secret" not in text


def test_latest_is_what_pip_picks_and_a_version_is_yanked_at_once(rig, command):
    def latest():
        text = text_of(rig, "/projects/tiny")
        (version,) = re.findall(r"Version (\S+) \d files? Installed by default", text)
        assert f"the farm's wheel of {version}," in text
        return version

    for version in ("1.0", "1!2.0.0", "1!2.0", "1!2.0+local.1", "1!3.0rc1"):
        rig.publish(version=version)
    assert "1!3.0rc1 4 versions, 5 files" in text_of(rig, "/projects")
    assert "Version 1!2.0 2 files" in text_of(rig, "/projects/tiny")
    assert latest() == "1!2.0+local.1"
    (path,) = re.findall(
        r'"PUT (\S+)" data-question="Yank tiny 1!2.0 and 1!2.0\+local.1',
        rig.http.get("/projects/tiny").text,
    )
    assert len(rig.http.put(f"/{path}", json={"reason": "wrong"}).json()["items"]) == 3
    assert latest() == "1.0"
    assert re.findall(r"#(\d) tiny \S+ [^#]*Yanked", text_of(rig, "/")) == ["4", "3", "2"]
    assert "tiny==1!2.0" not in text_of(rig, "/projects/tiny")
    assert command("yank", "tiny==1!2.0", "--undo").count("Restored") == 3
    for version in ("1!2", "1"):
        command("yank", f"tiny=={version}")
    # For pip, a yanked release is still a reason to pass over a pre-release.
    assert "Installed by default" not in text_of(rig, "/projects/tiny")
    command("yank", "tiny==1!3.0rc1")
    assert "All yanked" in text_of(rig, "/projects")
    assert "pip install --" not in text_of(rig, "/projects/tiny")
    for version, status in (("9", 404), ("1.*", 400), ("x", 400)):
        assert rig.http.put(f"/api/v1/projects/tiny/versions/{version}/yank").status_code == status
    limited = bearer(rig.new_token("upload", ["other"]))
    assert (
        rig.http.delete("/api/v1/projects/tiny/versions/1.0/yank", headers=limited).status_code
        == 403
    )


def test_a_yank_reason_becomes_one_line_or_is_refused_in_plain_words(rig):
    path = f"/api/v1/wheels/{rig.publish()['filename']}/yank"
    assert (
        rig.http.put(path, json={"reason": "wrong\tsums\r\non odd sizes\n"}).json()["yanked_reason"]
        == "wrong sums on odd sizes"
    )
    assert (
        rig.http.put(path, json={"reason": "x" * 501})
        .json()["error"]["message"]
        .startswith("The reason has 501")
    )
    refused = rig.http.post("/api/v1/tokens", json={"name": "a\tb", "role": "read"})
    assert refused.json()["error"]["message"].startswith("A token's name must be one line")


def test_the_real_error_and_the_failed_tests_name_are_on_the_page_and_in_the_list(rig):
    output = [
        "conftest.c:1:10: fatal error: absent.h: No such file",
        "checking for absent.h... no",
        *COMPILER_OUTPUT,
    ]
    job = running_job(rig)
    job.stage("compile", X86[:1], ending=None)
    job.print(output, X86[0])
    job.lease.fail(
        "the build exited with status 1.", stage="compile", level=X86[0], log_tail="\n".join(output)
    )
    assert "_mm256_dp_pd" in re.search("<mark>.*</mark>", rig.http.get("/builds/1").text)[0]
    assert COMPILER_OUTPUT[3] in text_of(rig, "/")

    job = running_job(rig, "other")
    job.stage("verify", X86[:1], ending=None)
    job.print(
        ["____ test_sums[3] ____", *["  code"] * 9, "E   assert [1] == [2]", *["E   diff"] * 99],
        X86[0],
        "verify",
    )
    cause = (
        "test-command exited with status 1. Its first error:\ntest_sums[3]: assert [1] == [2]\nSome"
        " advice."
    )
    job.lease.fail(cause, stage="verify", level=X86[0], log_tail="E   diff")
    assert "Some advice. The first test that failed is test_sums[3]" in text_of(rig, "/builds/2")
    assert "status 1. test_sums[3]: assert" in text_of(rig, "/")


def test_pure_python_is_not_called_a_failed_compile(rig):
    job = Job(rig.worker(), rig.submit()["jobs"][0])
    job.stage("compile", X86[:2], ending="failed")
    job.lease.fail(
        "the project has no compiled extension.", stage="compile", level=X86[0], code=NO_EXTENSION
    )
    text = text_of(rig, "/builds/1")
    assert "Nothing to compile" in text
    assert "Compile failed" not in text


@pytest.mark.parametrize(
    ("over_published", "words"),
    [
        (Gain(1.5, 1.4, 1.6, 9), "1.50x as fast as the published wheel"),
        (Gain(0.8, 0.7, 0.9, 9), "slower than the published wheel (0.80x)"),
        (Gain(1.1, 0.9, 1.2, 9), "no clear difference from the published wheel (1.10x)"),
        (None, "2.00x as fast as its lowest level"),
    ],
)
def test_every_list_has_the_proof_and_the_gain_in_the_same_words(
    rig, command, over_published, words
):
    levels = [
        level_report(X86[0], gain=Gain(1, 1, 1, 9)),
        level_report(X86[2], gain=Gain(2, 1.9, 2.1, 9)),
    ]
    rig.publish(levels=levels, gain_over_published=over_published)
    rig.http.post(
        "/api/v1/groups", json={"name": "r.txt", "key": "k", "build_ids": ["1"]}
    ).raise_for_status()
    pages = [
        text_of(rig, path)
        for path in ("/?project=tiny", "/groups/1", "/projects", "/projects/tiny")
    ]
    for text in (*pages, command("status"), command("status", "1")):
        assert "tested natively and under emulation" in text
        assert words in text


def test_times_carry_their_zone(rig, command):
    rig.publish()
    assert re.search(r"\d\d:\d\d [A-Z+-]", command("status"))
    for log in (command("logs", "1"), rig.http.get("/api/v1/builds/1/log").text):
        assert re.search(r"\d\d:\d\d:\d\dZ farm", log)


def test_a_build_is_sent_again_with_changed_options_and_only_once(rig, command):
    given = {"test-command": "pytest", "before-build": "wrong", "levels": X86[:1]}
    rig.worker().claim(rig.submit(options=given)["jobs"][0]).fail()
    for refused in ({"levels": ["none"]}, {"tset-command": "x"}):
        assert (
            rig.http.post("/api/v1/builds/1/resubmit", json={"options": refused}).status_code == 400
        )
    for _ in range(2):
        again = rig.http.post(
            "/api/v1/builds/1/resubmit", json={"options": {"before-build": None}}
        ).json()
        assert (again["id"], again["options"]) == (
            "2",
            {"test-command": "pytest", "levels": X86[:1]},
        )
    assert "Build 3 " in command("retry", "1", "--before-build", "right")
    assert rig.get({"id": 3})["options"] == given | {"before-build": "right"}
    assert [rig.http.post("/api/v1/builds/1/retry").json()["id"] for _ in range(2)] == ["4", "4"]
    assert "Build 5 " in command("retry", "1", "--rebuild")
    with pytest.raises(InputError, match="cannot take a workload"):
        Client(rig.url, "admin").retry("1", {"workload": "work"})


def test_a_retry_keeps_its_place_when_the_command_sends_its_group_again(rig):
    request = {"name": "app/r.txt", "key": "k", "build_ids": [rig.submit(source())["id"]]}
    rig.http.post("/api/v1/groups", json=request).raise_for_status()
    for action in ("1/cancel", "1/retry", "2/cancel", "2/retry"):
        rig.http.post(f"/api/v1/builds/{action}").raise_for_status()
    group = rig.http.post("/api/v1/groups", json=request).json()
    assert [build["id"] for build in group["builds"]] == ["3"]


def test_a_files_builds_are_one_row_and_one_table(rig):
    worker = rig.worker()
    worker.claim(rig.submit(source("broken"))["jobs"][0]).fail("it lacks a library.")
    for name in ("alone", "waiting"):
        rig.submit(source(name))
    request = {
        "name": "app/r.txt",
        "key": "k",
        "build_ids": ["1", "3"],
        "not_sent": ["lost 2.0"],
        "skipped": 7,
    }
    assert [rig.http.post("/api/v1/groups", json=request).json()["id"] for _ in range(2)] == [
        "1",
        "1",
    ]
    assert listed(rig, "") == ["2"]
    assert "app/r.txt 2 failed, 1 queued, 7 skipped" in text_of(rig, "/")
    assert listed(rig, "state=failed") == ["1"]
    assert re.search(
        "lost 2.0 Failed.*#1 broken 1.0 Failed It lacks a library.*#3 waiting",
        text_of(rig, "/groups/1"),
    )

    rig.http.post("/api/v1/builds/1/retry")
    assert [each["id"] for each in rig.http.get("/api/v1/groups/1").json()["builds"]] == ["3", "4"]
    assert listed(rig, "") == ["2"]
    limited = bearer(rig.new_token("upload", ["alone"]))
    assert rig.http.post("/api/v1/groups", json=request, headers=limited).status_code == 403
    assert rig.http.post("/api/v1/groups", json=request | {"build_ids": ["9"]}).status_code == 404
