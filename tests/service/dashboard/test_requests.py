"""The dashboard's routes, without a browser."""

import re
import time
from contextlib import ExitStack, closing

import pytest

from allwheel._api.workers import BATCH_CHARACTERS
from allwheel_service.dashboard import logs
from allwheel_service.store import DAY, StoreUnavailableError
from support.dashboard_scenes import MARKUP, X86, Job, fill_farm, read_events, running_job
from support.farm_rig import Rig, source
from support.farm_servers import Postgres

STREAM = {"Accept": "text/event-stream"}
PAGES = ["/", "/builds/1", "/projects", "/projects/tiny", "/workers"]


def sign_in(rig, token="admin", query="", **headers):
    headers = headers or {"Origin": rig.url}
    return rig.anonymous.post(
        f"/sign-in{query}", data={"token": token}, headers=headers, follow_redirects=False
    )


def test_the_cookie_counts_for_a_write_only_from_our_own_pages(rig):
    rig.submit()
    cookie = sign_in(rig, " admin\n").headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    for headers in (
        {},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Origin": rig.url},
    ):
        assert rig.anonymous.post("/api/v1/builds/1/cancel", headers=headers).status_code == 401
        assert rig.anonymous.post("/sign-out", headers=headers).status_code == 403
        assert sign_in(rig, Accept="*/*", **headers).status_code == 403
    assert (
        rig.anonymous.post("/api/v1/builds/1/cancel", headers={"Origin": rig.url}).json()["state"]
        == "cancelled"
    )

    rig.anonymous.post("/sign-out", headers={"Sec-Fetch-Site": "same-origin"})
    refused = rig.anonymous.post(
        "/api/v1/builds/1/retry", headers={"Origin": rig.url, "X-Requested-With": "dashboard"}
    )
    assert (refused.status_code, refused.headers.get("WWW-Authenticate")) == (401, None)


def test_signing_in_takes_a_readers_token_and_stays_on_this_host(rig):
    assert "unknown or revoked" in sign_in(rig, "wrong").text
    assert "worker&#39;s token" in sign_in(rig, rig.new_token("worker")).text
    assert not rig.anonymous.cookies
    for destination in (
        "//example.org",
        "https://example.org",
        "\\\\example.org",
        "%0d%0aX:y",
        "../../x",
    ):
        assert sign_in(rig, query=f"?next={destination}").next_request.url.host == "127.0.0.1"

    rig.configure(public_url="https://farm.example/wheels")
    assert "Secure" in sign_in(rig, Origin="https://farm.example").headers["set-cookie"]


def test_a_private_farm_shows_nothing_before_signing_in_and_then_returns_to_the_page(rig):
    rig.publish()
    rig.configure(private=True)
    for path in [*PAGES, "/jobs/1/lines?last=1", "/builds/99"]:
        assert rig.anonymous.get(path).url.path == "/sign-in"
        assert rig.anonymous.get(path, headers=STREAM).status_code == 401
    form = rig.anonymous.get("/builds/1?job=1").url
    assert (
        sign_in(rig, query=f"?{form.query.decode()}").next_request.url
        == f"{rig.url}/builds/1?job=1"
    )


def test_a_stream_ends_when_its_token_is_revoked(rig):
    rig.configure(private=True)
    sign_in(rig, rig.new_token("read"))
    with rig.anonymous.stream("GET", "/", headers=STREAM) as response:
        events = read_events(response)
        assert "Send the first build" in next(events)[2]
        rig.http.delete("/api/v1/tokens/2").raise_for_status()
        assert not list(events)


def test_a_stream_ends_cleanly_when_the_store_goes_away(rig):
    job = running_job(rig)
    with rig.http.stream("GET", "/builds/1", headers=STREAM) as response:
        events = read_events(response)
        next(events)

        def away(_sha256):
            raise StoreUnavailableError("It is away.")

        rig.farm.store.read = away
        job.lease.succeed()
        assert "end" not in [name for name, _, _ in events]


def test_pages_have_a_strict_policy_and_only_relative_links(rig):
    rig.publish()
    for path in [*PAGES, "/sign-in", "/builds/99"]:
        response = rig.http.get(path)
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        for link in set(re.findall(r'(?:href|src)="([^"#]+)', response.text)):
            assert not re.match(r"/|\w+:", link)
            assert rig.http.get(response.url.join(link)).status_code == 200, (path, link)
    assert rig.http.get("/api/v1/builds/1/log").headers["X-Content-Type-Options"] == "nosniff"


def test_buttons_follow_the_tokens_rights(rig):
    rig.publish()

    def buttons(*token):
        sign_in(rig, rig.new_token(*token))
        text = "".join(rig.anonymous.get(path).text for path in PAGES)
        return {
            name
            for name in ("New build", "Build again", "Yank", "Retire")
            if f">{name}</button>" in text
        }

    assert buttons("read") == set()
    assert buttons("upload", ["other"]) == {"New build"}
    assert buttons("upload", ["tiny"]) == {"New build", "Build again", "Yank"}
    assert buttons("admin") == {"New build", "Build again", "Yank", "Retire"}


def test_a_wrong_address_gets_a_page_that_says_so(rig):
    rig.submit()
    for path, status in {
        "/builds/9": 404,
        "/builds/%00": 404,
        "/builds/1?job=2": 404,
        "/builds/1?line=-1": 400,
        f"/projects/{MARKUP}": 404,
        f"/?state={MARKUP}": 404,
        f"/?project={MARKUP}&after=x": 200,
        "/jobs/1/lines?last=99999999999": 400,
    }.items():
        response = rig.http.get(path)
        assert (response.status_code, response.headers["Content-Type"]) == (
            status,
            "text/html; charset=utf-8",
        ), path
        assert MARKUP not in response.text
    assert rig.http.get("/nothing").json()["error"]["code"] == "not_found"


def test_builds_are_paged_within_their_filter(rig):
    rig.submit(source("other"))
    for version in range(26):
        rig.submit(source("my-lib", str(version)))
    first = rig.http.get("/?project=My_Lib&state=queued")
    older = rig.http.get(
        first.url.join(re.search('rel="next" href="(.*?)"', first.text)[1].replace("&amp;", "&"))
    )
    assert re.findall(r'id="build-(\d+)"', first.text + older.text) == [
        str(number) for number in range(27, 1, -1)
    ]
    assert 'rel="next"' not in older.text
    assert "No build matches" in rig.http.get("/?state=failed").text


def test_the_pip_line_works_over_plain_http_too(rig):
    only_for_an_extra = "Requires-Dist: pytest; python_version > '3' and extra == 'test'"
    rig.publish(
        version="1!2.0",
        metadata=f"Metadata-Version: 2.1\nName: tiny\nVersion: 1!2.0\n{only_for_an_extra}",
    )
    rig.configure(public_url="http://farm:8000")
    line = (
        "--find-links http://farm:8000/builds/1/links --trusted-host farm:8000"
        " &#39;tiny==1!2.0&#39;"
    )
    assert f" {line}</code>" in rig.http.get("/builds/1").text


@pytest.mark.parametrize(
    "error",
    [
        "FAIL: test_sum (tests.Sums)",
        "ImportError: no module",
        "error[E0425]: no value",
        "a.o: undefined reference to f",
    ],
)
def test_the_first_error_is_of_the_failed_step_and_the_last_attempt(rig, error):
    worker, job = rig.worker(), rig.submit()["jobs"][0]
    lost = Job(worker, job)
    lost.send({"text": "error: of an earlier attempt", "level": X86[0], "time": time.time() - 100})
    rig.expire_leases()
    last = Job(worker, job)
    last.stage("compile", X86[:2], ending=None)
    last.print(["error: of another level"], X86[1])
    last.print(["cc -Werror=format -c error.c", error, "error: a later one"], X86[0])
    last.lease.fail(stage="compile", level=X86[0])
    assert re.findall("<mark>(.*?)</mark>", rig.http.get("/builds/1").text) == [error]


@pytest.mark.parametrize("length", [100, 10_000])
def test_a_failed_builds_page_reads_only_the_end_of_a_long_log(rig, monkeypatch, length):
    job = running_job(rig)
    job.stage("compile", X86[:1], ending=None)
    batch = ["x" * length] * (BATCH_CHARACTERS // length)
    for number in range(60):
        job.print([*batch[1:], "a.c:1:1: error: no" if number == 55 else ""], X86[0])
    job.lease.fail(stage="compile", level=X86[0])
    read, numbered = [], logs.numbered
    monkeypatch.setattr(
        logs, "numbered", lambda row: read.append(len(str(row.events))) or numbered(row)
    )
    assert re.findall("<mark>(.*?)</mark>", rig.http.get("/builds/1").text) == [
        "a.c:1:1: error: no"
    ]
    assert 3 * 2**20 < sum(read) < 7 * 2**20


def test_a_stream_resumes_after_the_last_event_and_ends_with_the_build(rig):
    job = running_job(rig)
    job.print(["one", "two\r\n\ndata: three"])
    with rig.http.stream(
        "GET", "/builds/1?line=0", headers={**STREAM, "Last-Event-ID": "2"}
    ) as response:
        events = read_events(response)
        name, last, lines = next(events)
        assert (name, last, [line[-1] for line in lines]) == ("log", "3", ["two\r\n\ndata: three"])
        job.lease.succeed()
        *_, (_, _, html), ending = events
    assert "pip install" in html
    assert ending[0] == "end"


def test_the_stream_of_an_expired_log_still_ends(rig):
    rig.publish()
    rig.scheduler.tidy(time.time() + 999 * DAY)
    with rig.http.stream("GET", "/builds/1", headers=STREAM) as response:
        assert [name for name, _, _ in read_events(response)] == ["page", "end"]


def test_more_streams_than_threads_and_connections_all_get_their_lines(rig):
    job = running_job(rig)
    with ExitStack() as stack:
        responses = [
            stack.enter_context(rig.anonymous.stream("GET", "/builds/1", headers=STREAM))
            for _ in range(60)
        ]
        responses.pop().close()
        job.print(["for all"])
        for events in map(read_events, responses):
            stack.callback(events.close)
            assert any(name == "log" and data[-1][-1] == "for all" for name, _, data in events)
        assert rig.submit(source("other"))["state"] == "queued"


@pytest.mark.slow
def test_every_page_and_stream_reads_from_postgresql(tmp_path):
    with Postgres() as server, closing(Rig(tmp_path, database_url=server.new_database())) as rig:
        fill_farm(rig)
        for path in ("/", "/builds/1", "/builds/4", "/projects", "/projects/fastdist", "/workers"):
            assert rig.http.get(path).status_code == 200
        with rig.http.stream("GET", "/builds/2", headers=STREAM) as response:
            events = {name: data for name, _, data in read_events(response)}
        assert "_mm256_dp_pd" in re.search("<mark>.*</mark>", events["page"])[0]
        assert events["log"][-1][-1].startswith("Failed:")
