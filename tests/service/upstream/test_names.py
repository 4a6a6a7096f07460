"""Which names are mixed with the upstream's, and who may hide one."""

from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner

from allwheel._cli.main import cli
from support.farm_rig import bearer, source
from support.farm_servers import eventually

PATCHED = source(more="description = 'patched'")


def is_mixed(rig, name="tiny"):
    lists_theirs = ".tar.gz" in rig.http.get(f"/simple/{name}/").text
    assert rig.http.get(f"/api/v1/names/{name}").json()["private"] != lists_theirs
    return lists_theirs


def finish(rig, build):
    worker = rig.worker()
    rig.dispatch()
    worker.claim(build["jobs"][0]).succeed()
    return rig.get(build)


def test_anyone_may_build_the_upstreams_source_and_only_an_admin_may_shadow_it(rig, upstream):
    upstream.release("tiny")
    upstream.release("other")
    token = rig.new_token("upload")
    refused = rig.upload(PATCHED, token=token)
    assert (refused.status_code, refused.json()["error"]["code"]) == (403, "shadows_upstream")
    assert (
        rig.http.put(
            "/api/v1/names/tiny", json={"private": True}, headers=bearer(token)
        ).status_code
        == 403
    )
    finish(rig, rig.submit(source("other"), token=token))
    assert is_mixed(rig, "other")

    build = rig.submit(PATCHED)
    assert is_mixed(rig)
    finish(rig, build)
    assert not is_mixed(rig)
    rig.submit(source(version="2.0"), token=token)


def test_a_name_in_use_as_the_upstreams_changes_only_by_an_admins_word(rig, upstream):
    upstream.release("tiny")
    rig.publish()
    assert "allwheel name tiny --mixed" in rig.upload(PATCHED).json()["error"]["message"]

    def name(*flags):
        done = CliRunner().invoke(
            cli, ["name", "Tiny", *flags], env={"ALLWHEEL_URL": rig.url, "ALLWHEEL_TOKEN": "admin"}
        )
        assert done.exit_code == 0, done.output
        return done.output

    assert "mixed, as an admin decided" in name("--mixed")
    finish(rig, rig.submit(PATCHED, token=rig.new_token("upload")))
    assert is_mixed(rig)
    assert "file that the upstream did not have" in name("--undo")
    assert not is_mixed(rig)
    assert "private, as an admin decided" in name("--private")
    assert name() == name("--private")


def test_a_name_in_use_stays_the_upstreams_while_that_answers_404(rig, upstream):
    upstream.release("tiny")
    rig.publish()
    upstream.replies["/"] = (404, {}, b"")
    assert (
        rig.upload(PATCHED, token=rig.new_token("upload")).json()["error"]["code"]
        == "shadows_upstream"
    )


def test_a_private_wheel_that_is_published_during_a_request_is_not_mixed(rig, upstream):
    build = rig.submit(PATCHED)
    upstream.release("tiny", "99.0")
    upstream.answering.clear()
    with ThreadPoolExecutor() as pool:
        page = pool.submit(rig.http.get, "/simple/tiny/")
        try:
            eventually(lambda: upstream.times_asked("/simple/tiny/") == 2, "the request")
            wheel = finish(rig, build)["wheels"][0]
        finally:
            upstream.answering.set()
    assert wheel["filename"] not in page.result().text
    assert not is_mixed(rig)


def test_a_private_name_stays_so_when_the_upstream_gains_it_with_the_same_source(rig, upstream):
    finish(rig, rig.submit(token=rig.new_token("upload")))
    upstream.release("tiny")
    upstream.release("tiny", "99.0")
    upstream.requests.clear()
    assert not is_mixed(rig)
    assert not upstream.requests


def test_the_upstream_is_never_asked_about_a_reserved_name(start_farm, upstream):
    rig = start_farm(upstream, reserved_names="Acme_*, billing")
    for name in ("acme-core", "billing", "acmeister"):
        upstream.release(name, "99.0")
    assert rig.http.get("/simple/billing/").status_code == 404
    finish(rig, rig.submit(source("acme.core"), token=rig.new_token("upload")))
    assert not is_mixed(rig, "acme-core")
    assert not upstream.requests
    assert is_mixed(rig, "acmeister")


def test_a_name_that_only_the_build_tells_is_checked_before_it_is_published(rig, upstream):
    earlier = rig.submit(source(None), {"name": "learned"})
    rig.http.post(f"/api/v1/builds/{earlier['id']}/cancel").raise_for_status()
    upstream.release("learned")
    build = finish(rig, rig.submit(source(None), token=rig.new_token("upload")))
    assert build["state"] == "failed"
    assert "allwheel name learned --mixed" in build["failure"]["cause"]
    assert is_mixed(rig, "learned")


def test_an_upload_that_cannot_be_checked_is_refused(rig, upstream):
    upstream.replies["/"] = (500, {}, b"")
    refused = rig.upload(token=rig.new_token("upload"))
    assert (refused.status_code, "allwheel name tiny --private" in refused.text) == (502, True)
    rig.http.put("/api/v1/names/tiny", json={"private": True})
    rig.submit(token=rig.new_token("upload"))


def test_wheels_from_before_the_upstream_are_judged_by_their_sources(start_farm, upstream):
    rig = start_farm(None)
    rig.publish("theirs")
    rig.publish("ours")
    assert rig.http.get("/api/v1/names/ours").json()["error"]["code"] == "no_upstream"
    upstream.release("theirs")
    upstream.release("ours", "99.0")
    upstream.replies["/"] = (500, {}, b"")
    rig = start_farm(upstream)
    assert rig.http.get("/simple/theirs/").status_code == 502
    upstream.replies.clear()
    assert (is_mixed(rig, "theirs"), is_mixed(rig, "ours")) == (True, False)
