"""A CI job publishes with its own OIDC token, and the build names its origin."""

import gzip
import json
import os
import subprocess
import time
from contextlib import closing
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from pydantic import SecretStr
from uv import find_uv_bin

import allwheel
from allwheel._cli.main import cli
from allwheel._client.publishing import identity_token
from allwheel._model.origin import Origin
from allwheel_service.auth import identity
from allwheel_service.auth.publishers import _origin_in
from allwheel_service.webhook import deliver_due
from support.checkouts import commit, git
from support.farm_rig import bearer, source
from support.issuer import COMMIT, DISCOVERY, TRICKLE, Issuer, key
from support.nginx import nginx_before
from support.webhook_receiver import WebhookReceiver

CLAIMS = {"repository": "acme/tiny", "ref": "refs/tags/v*"}
PROJECT = {"pyproject.toml": "[project]\nname = 'tiny'\nversion = '1.0'\n"}


def trust(rig, issuer, claims=CLAIMS, **fields):
    publisher = {"issuer": issuer, "claims": claims}
    body = {"name": "release", "role": "upload", "projects": ["tiny"], "publisher": publisher}
    return rig.http.post("/api/v1/tokens", json=body | fields)


def trade(rig, token, **fields):
    return rig.anonymous.post("/_/oidc/mint-token", json={"token": token, **fields})


def minted(rig, issuer):
    return trade(rig, issuer.token(rig.url)).raise_for_status().json()["token"]


def code_of(reply):
    return reply.json()["error"]["code"]


def send(rig, token, **fields):
    form = {"files": {"source": ("tiny.tar.gz", source())}, "data": fields}
    return rig.http.post("/api/v1/builds", headers=bearer(token), **form).json()


@pytest.fixture
def issuer(rig, monkeypatch):
    """A private farm trusts it for the project tiny, as token 2."""
    monkeypatch.setattr(identity, "_fetched", {})
    rig.configure(private=True)
    with closing(Issuer()) as issuer:
        assert trust(rig, issuer.url).raise_for_status().json()["secret"] is None
        yield issuer


@pytest.fixture
def job(rig, monkeypatch, tmp_path):
    """Runs a command as a CI job does, with these variables and no stored token."""
    monkeypatch.delenv("ALLWHEEL_TOKEN", raising=False)
    monkeypatch.setenv("ALLWHEEL_URL", rig.url)

    def run(variables, *arguments):
        return CliRunner(env=variables).invoke(cli, arguments, catch_exceptions=False).stdout

    return run


@pytest.mark.differs_on_postgresql
def test_a_job_discovers_the_farm_and_gets_a_short_token_for_its_project(rig, issuer):
    found = rig.anonymous.get("/.well-known/pytp", params={"discover": "/legacy/"}).json()
    audience = rig.anonymous.get(found["audience-endpoint"]).json()["audience"]
    body = {"token": issuer.token(audience), "features": ["multi-use-token"]}
    reply = rig.anonymous.post(found["token-mint-endpoint"], json=body).json()
    assert 0 < reply["expires"] - time.time() <= 900

    build = rig.submit(token=reply["token"])
    assert build["sent_by"] == "release"
    assert build["origin"].items() >= {"commit": COMMIT, "proved_by": issuer.url}.items()
    assert code_of(rig.upload(source("other"), token=reply["token"])) == "forbidden"
    assert rig.anonymous.get("/.well-known/pytp?discover=%2Fother%2F").status_code == 404


def test_each_bad_token_is_refused_with_its_cause(rig, issuer):
    now, used = int(time.time()), issuer.token(rig.url)
    trade(rig, used).raise_for_status()
    with closing(Issuer()) as stranger:
        cases = [
            ("wrong_audience", issuer.token("pypi")),
            ("wrong_audience", issuer.token([rig.url, "pypi"])),
            ("unknown_issuer", stranger.token(rig.url)),
            ("unknown_issuer", issuer.token(rig.url, iss=None)),
            ("wrong_claims", issuer.token(rig.url, repository="acme/tiny-fork")),
            ("wrong_claims", issuer.token(rig.url, ref="refs/heads/main")),
            ("wrong_claims", issuer.token(rig.url, ref=None)),
            ("wrong_signature", issuer.token(rig.url, signer=key("second"))),
            ("wrong_signature", issuer.token(rig.url, kid="absent")),
            ("wrong_signature", issuer.token(rig.url, algorithm="none")),
            ("wrong_signature", issuer.token(rig.url, algorithm="HS256", signer="x" * 32)),
            ("wrong_time", issuer.token(rig.url, exp=now - 60)),
            ("wrong_time", issuer.token(rig.url, nbf=now + 3600)),
            ("wrong_time", issuer.token(rig.url, iat=now + 3600)),
            ("bad_identity", issuer.token(rig.url, exp=None)),
            ("bad_identity", issuer.token(None)),
            ("bad_identity", "aw_not-a-jwt"),
            ("token_reused", used),
        ]
        for code, token in cases:
            reply = trade(rig, token)
            assert (reply.status_code, code_of(reply)) == (403, code), reply.text
            assert reply.headers["content-type"] == "application/problem+json"
            assert "refs/tags/v*" not in reply.json()["detail"]
        assert stranger.asked == []
    assert "ref=refs/heads/main" in trade(rig, cases[5][1]).json()["detail"]
    assert trade(rig, used + "==").status_code == 403
    for fields in ({"features": ["single-use-token"]}, {"seconds": 21601}):
        assert code_of(trade(rig, issuer.token(rig.url), **fields)) == "bad_input"
    assert code_of(rig.anonymous.post("/_/oidc/mint-token", content=b"\xff")) == "bad_input"


def test_a_minted_token_ends_in_time_or_when_burnt_and_its_builds_go_on(rig, issuer, monkeypatch):
    used = issuer.token(rig.url, exp=int(time.time()) + 7200)
    burnt, lapsing = minted(rig, issuer), trade(rig, used).json()["token"]
    build = rig.submit(token=burnt)
    headers = bearer(burnt) | {"Accept": "text/event-stream"}
    with rig.anonymous.stream("GET", "/", headers=headers) as page:
        lines = page.iter_lines()
        assert "event: page" in lines
        rig.anonymous.post("/_/oidc/burn-token", json={"token": burnt}).raise_for_status()
        assert "event: end" not in lines
    assert code_of(rig.upload(token=burnt)) == "bad_token"
    rig.submit(token=lapsing)

    later = time.time() + 901
    monkeypatch.setattr(time, "time", lambda: later)
    assert code_of(rig.upload(token=lapsing)) == "bad_token"
    trade(rig, issuer.token(rig.url, iat=0)).raise_for_status()
    assert code_of(trade(rig, used)) == "token_reused"
    assert rig.get(build)["state"] == "queued"


def test_a_minted_token_leaves_no_follow_behind(rig, issuer):
    rig.farm.upstream = Mock()
    headers = bearer(minted(rig, issuer))
    assert code_of(rig.http.put("/api/v1/follows/tiny", headers=headers)) == "forbidden"
    change = {"options": {"before-build": "true"}}
    reply = rig.http.patch("/api/v1/follows/tiny", json=change, headers=headers)
    assert code_of(reply) == "forbidden"


def test_revoking_a_publisher_ends_its_tokens_and_cancels_their_builds(rig, issuer):
    token = minted(rig, issuer)
    build = rig.submit(token=token)
    assert rig.http.delete("/api/v1/tokens/2").json()["cancelled_builds"] == [build["id"]]
    assert code_of(rig.upload(token=token)) == "bad_token"
    assert code_of(trade(rig, issuer.token(rig.url))) == "unknown_issuer"


def test_an_unsafe_or_ambiguous_publisher_is_refused(rig, issuer):
    for reply in (
        trust(rig, "http://issuer.invalid"),
        trust(rig, "https://me:secret@issuer.invalid"),
        trust(rig, issuer.url, {}),
        trust(rig, issuer.url, {"ref": "refs/tags/v1"}),
        trust(rig, issuer.url, {"repository": "acme*"}),
        trust(rig, issuer.url, {"repository": "a\0"}),
        trust(rig, issuer.url, projects=[]),
        trust(rig, issuer.url, role="read"),
    ):
        assert code_of(reply) == "bad_input"
    assert len(rig.http.get("/api/v1/tokens").json()["items"]) == 2
    trust(rig, issuer.url, projects=["other"]).raise_for_status()
    assert code_of(trade(rig, issuer.token(rig.url))) == "several_publishers"


def test_a_host_header_cannot_choose_the_audience(rig, issuer):
    body, host = {"token": issuer.token("http://other.invalid")}, {"Host": "other.invalid"}
    assert rig.anonymous.post("/_/oidc/mint-token", json=body, headers=host).status_code == 404
    rig.configure(public_url="https://farm.invalid")
    refused = rig.anonymous.post("/_/oidc/mint-token", json=body, headers=host)
    assert code_of(refused) == "wrong_audience"


def test_keys_are_kept_briefly_and_come_only_from_the_issuer_in_time(rig, issuer, monkeypatch):
    monkeypatch.setattr(identity, "_CACHE_SECONDS", 3600)
    old = issuer.token(rig.url)
    assert minted(rig, issuer) != minted(rig, issuer)
    assert issuer.asked == [DISCOVERY, "/keys"]

    monkeypatch.setattr(identity, "_CACHE_SECONDS", -1)
    issuer.use_key("second")
    assert minted(rig, issuer)
    assert code_of(trade(rig, old)) == "wrong_signature"

    with closing(Issuer()) as elsewhere:
        for document in ({"jwks_uri": f"{elsewhere.url}/keys"}, [], None, "x" * 2**20, TRICKLE):
            if document is TRICKLE:
                monkeypatch.setattr(identity, "_FETCH_SECONDS", 0.2)
            issuer.documents[DISCOVERY] = document
            assert code_of(trade(rig, issuer.token(rig.url))) == "issuer_failed"
        assert elsewhere.asked == []


def test_submit_on_github_needs_no_token_and_leaves_none(rig, issuer, job, tmp_path):
    issuer.claims["sha"] = head = commit(tmp_path / "tiny", PROJECT)
    build = json.loads(job(issuer.github_variables, "submit", str(tmp_path / "tiny"), "--json"))
    assert build["origin"].items() >= {"commit": head, "proved_by": issuer.url}.items()
    assert issuer.asked.count("/token") == 1
    with rig.farm.database.engine.connect() as database:
        assert (
            database.exec_driver_sql("SELECT expires_at FROM minted_tokens").scalar() < time.time()
        )


def test_submit_on_gitlab_and_a_token_for_several_commands(rig, issuer, job, tmp_path):
    issuer.claims = {"project_path": "acme/tiny", "ref": "v1", "ref_type": "tag", "sha": COMMIT}
    flags = ["--project", "tiny", "--issuer", issuer.url, "--claim", "project_path=acme/tiny"]
    job({"ALLWHEEL_TOKEN": "admin"}, "token", "create", "gitlab", *flags)
    (archive := tmp_path / "tiny.tar.gz").write_bytes(source())
    variables = {"ALLWHEEL_ID_TOKEN": issuer.token(rig.url)}
    worker, saving = rig.worker(), ["-o", str(tmp_path), "--json"]
    build = json.loads(job(variables, "submit", str(archive), "--json"))
    assert Origin(**build["origin"]) == Origin(
        repository=f"{issuer.url}/acme/tiny", commit=COMMIT, tag="v1", proved_by=issuer.url
    )
    with pytest.raises(allwheel.InputError) as refusal:
        job(variables, "status")
    assert refusal.value.code == "token_reused"

    token = job({"ALLWHEEL_ID_TOKEN": issuer.token(rig.url)}, "token", "mint").strip()
    assert "Sent by gitlab" in job({"ALLWHEEL_TOKEN": token}, "status", build["id"])

    worker.claim(build["jobs"][0]).succeed()
    (wheel,) = json.loads(job({"ALLWHEEL_TOKEN": token}, "download", build["id"], *saving))
    verified = job({"ALLWHEEL_TOKEN": token}, "verify", wheel)
    assert f"v1 {COMMIT}, proved by {issuer.url}" in verified


def test_verify_trades_a_gitlab_jobs_token_once(rig, issuer, job, tmp_path):
    rig.publish()
    with allwheel.Client(rig.url, "admin") as client:
        wheel = client.download(client.wheels("tiny")[0], tmp_path)
    wheel.with_name(f"{wheel.name}.intoto.jsonl").unlink()
    assert wheel.name in job({"ALLWHEEL_ID_TOKEN": issuer.token(rig.url)}, "verify", str(wheel))


def test_a_jobs_token_is_not_sent_in_the_clear(monkeypatch):
    monkeypatch.setenv("ALLWHEEL_ID_TOKEN", "secret")
    assert identity_token("https://farm.invalid/wheels") == "secret"
    for url in ("http://farm.invalid", "http://localhost.invalid"):
        with pytest.raises(allwheel.InputError):
            identity_token(url)


@pytest.mark.slow
def test_uv_publish_through_the_manuals_proxy(rig, issuer, tmp_path):
    files = PROJECT | {"PKG-INFO": "Metadata-Version: 2.2\nName: tiny\nVersion: 1.0\n"}
    (sdist := tmp_path / "tiny-1.0.tar.gz").write_bytes(gzip.compress(source(files=files)))
    with nginx_before(rig.url, tmp_path / "nginx", "access.md") as (url, certificate):
        rig.configure(public_url=url)
        variables = {"SSL_CERT_FILE": str(certificate), "HOME": str(tmp_path)}
        done = subprocess.run(
            [find_uv_bin(), "publish", "--no-config", "--publish-url", f"{url}/legacy/", sdist],
            env=variables | issuer.github_variables | {"PATH": os.defpath},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    build = rig.get({"id": 1})
    assert (build["state"], build["origin"]["proved_by"]) == ("queued", issuer.url)


@pytest.mark.parametrize(
    ("url", "server"),
    [
        ("https://token.actions.githubusercontent.com", "github.com"),
        ("https://token.actions.acme.ghe.com", "acme.ghe.com"),
        ("https://git.example.org/_services/token", "git.example.org"),
    ],
)
def test_githubs_issuers_name_their_servers(url, server):
    claims = {"repository": "a/b", "sha": COMMIT, "ref": "refs/heads/v1", "ref_type": "branch"}
    expected = Origin(repository=f"https://{server}/a/b", commit=COMMIT, proved_by=url)
    assert _origin_in({"iss": url, **claims}) == expected.model_dump()
    assert _origin_in({"iss": url, "sub": "a cloud's machine"}) is None


def test_only_what_the_ci_job_sent_counts_as_proved(rig, issuer):
    token, claimed = minted(rig, issuer), {"commit": COMMIT, "proved_by": issuer.url}
    stated = send(rig, "admin", origin=json.dumps(claimed))
    assert stated["origin"].items() >= {"commit": COMMIT, "proved_by": None}.items()
    proved = send(rig, token, origin=json.dumps({"commit": COMMIT, "tag": "v9", "modified": True}))
    assert proved["id"] != stated["id"]
    assert (
        proved["origin"].items()
        >= {"tag": "v1.0", "modified": True, "proved_by": issuer.url}.items()
    )

    afresh = {"options": '{"rebuild": true}'}
    other = send(rig, token, origin=json.dumps(claimed | {"commit": "1" * 40}), **afresh)
    assert other["origin"].items() >= {"commit": "1" * 40, "proved_by": None}.items()
    assert send(rig, token, fetched="true", **afresh)["origin"] is None
    assert send(rig, token, origin='{"commit": "main"}')["error"]["code"] == "bad_input"

    url = f"/api/v1/builds/{proved['id']}"
    rig.http.post(f"{url}/cancel").raise_for_status()
    assert rig.http.post(f"{url}/retry").json()["origin"] == proved["origin"]
    changed = rig.http.post(f"{url}/resubmit", json={"options": {"before-build": "true"}})
    assert changed.json()["origin"] == proved["origin"] | {"proved_by": None}
    assert send(rig, "admin", retry_of=proved["id"], **afresh)["origin"] is None


def test_the_report_the_page_and_the_webhook_have_the_services_origin(rig, issuer, tmp_path):
    folder, worker = tmp_path / "tiny", rig.worker()
    head = commit(folder, PROJECT, tag="v1")
    git(folder, "remote", "add", "origin", "https://me:hunter2@example.org/tiny.git")
    with allwheel.Client(rig.url, "admin") as client:
        stated = client.submit(folder).model_dump(mode="json")
    assert Origin(**stated["origin"]) == Origin(
        repository="https://example.org/tiny.git", commit=head, tag="v1"
    )
    builds = [stated, rig.submit(token=minted(rig, issuer)), rig.submit(source(more="#"))]
    for build in builds:
        worker.claim(build["jobs"][0]).succeed(origin=Origin(commit="f" * 40, proved_by="w"))
        report = rig.http.get(rig.get(build)["wheels"][0]["report_url"]).json()
        assert report["origin"] == build["origin"]
    first, second, _ = (rig.http.get(build["url"]).text for build in builds)
    assert (head in first, "not proved" in first, "hunter2" in first) == (True, True, False)
    assert f"Proved by a CI token from {issuer.url}" in second
    with WebhookReceiver() as receiver:
        rig.configure(**{name: SecretStr(value) for name, value in receiver.settings.items()})
        deliver_due(rig.farm, rig.url, time.time())
    reported = {each["id"]: each["origin"] for each in receiver.builds()}
    assert reported == {each["id"]: each["origin"] for each in builds}
