"""Who may do what."""

import base64
from collections import defaultdict

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from allwheel._errors import InputError
from allwheel_service.app import create_app
from allwheel_service.auth import tokens
from allwheel_service.dashboard.responses import PageRoute
from allwheel_service.db.models import TokenRow
from support.farm_rig import bearer, source


def basic(user, password):
    return {"Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}


OPEN_TO_ALL = {
    *("/healthz", "/sign-in", "/sign-out", "/static"),
    *("/.well-known/pytp", "/_/oidc/audience", "/_/oidc/mint-token", "/_/oidc/burn-token"),
    *("/docs", "/docs/openapi.json", "/openapi.json", "/static-offline-docs"),
}
FOR_UPLOADERS = {
    *("PUT /api/v1/follows/{project}", "DELETE /api/v1/follows/{project}"),
    *("PATCH /api/v1/follows/{project}", "DELETE /api/v1/follows/{project}/releases/{version}"),
    *("POST /api/v1/builds", "GET /api/v1/upload-check", "POST /legacy", "POST /legacy/"),
    "GET /api/v1/upload-terms",
    *("POST /api/v1/builds/{build_id}/cancel", "POST /api/v1/builds/{build_id}/retry"),
    *(
        "POST /api/v1/builds/{build_id}/resubmit",
        "POST /api/v1/builds/by-name",
        "POST /api/v1/groups",
    ),
    *("PUT /api/v1/wheels/{filename}/yank", "DELETE /api/v1/wheels/{filename}/yank"),
    *(
        f"{method} /api/v1/projects/{{project}}/versions/{{version}}/yank"
        for method in ("PUT", "DELETE")
    ),
}


def roles_for(method, path):
    """A route that is not named here is for readers if it reads, and for admins if it writes."""
    if path.startswith("/internal/"):
        return {"worker", "admin"}
    if f"{method} {path}" in FOR_UPLOADERS:
        return {"upload", "admin"}
    if method in ("GET", "HEAD") and not path.endswith("/tokens"):
        return {"read", "upload", "admin"}
    return {"admin"}


def guarded_requests(wheel):
    """The method, URL and route of a request to each of the app's routes, except those that are
    open to all.
    """
    routes = list(iter_route_contexts(create_app(None).routes))
    assert {route.path for route in routes} >= OPEN_TO_ALL
    assert {
        f"{method} {route.path}" for route in routes for method in route.methods or ()
    } >= FOR_UPLOADERS
    for route in routes:
        if route.path in OPEN_TO_ALL:
            continue
        for suffix in (
            ("", ".metadata", ".report.json", ".intoto.jsonl")
            if route.path == "/files/{filename}"
            else ("",)
        ):
            values = defaultdict(
                lambda: 1, filename=wheel + suffix, project="tiny", token_id=99, worker_id="0" * 12
            )
            for method in sorted(route.methods or ["GET"]):
                yield method, route.path_format.format_map(values), route


def test_each_role_reaches_only_its_routes(rig):
    wheel = rig.publish()["filename"]
    rig.configure(private=True)
    secrets = {role: rig.new_token(role) for role in ("read", "upload", "worker", "admin")}
    for method, url, route in guarded_requests(wheel):
        stranger = rig.anonymous.request(method, url, follow_redirects=False)
        if isinstance(route.original_route, PageRoute):
            assert stranger.status_code == 303, (method, url)
            assert stranger.next_request.url.path == "/sign-in", (method, url)
        else:
            challenge = stranger.headers.get("WWW-Authenticate")
            assert (stranger.status_code, challenge) == (401, 'Basic realm="Allwheel"'), (
                method,
                url,
            )
        for role, secret in secrets.items():
            status = rig.anonymous.request(method, url, headers=bearer(secret)).status_code
            assert (status not in (401, 403)) == (role in roles_for(method, route.path)), (
                method,
                url,
                role,
            )
    assert rig.anonymous.get("/healthz").status_code == 200
    assert "tiny" not in rig.anonymous.get("/").text + rig.anonymous.get("/builds/1").text


def test_a_public_farm_lets_anyone_read_and_nobody_write(rig):
    wheel = rig.publish()
    assert (
        rig.anonymous.get(wheel["url"]).status_code
        == rig.anonymous.get("/api/v1/builds").status_code
        == 200
    )
    refused = rig.anonymous.post("/api/v1/builds", files={"source": ("a", source())})
    assert (refused.status_code, refused.json()["error"]["code"]) == (401, "no_token")


def test_a_token_is_stored_hashed_shown_once_and_can_be_revoked(rig):
    made = rig.http.post("/api/v1/tokens", json={"name": "ci", "role": "upload"}).json()
    with rig.farm.database.reading() as session:
        assert made["secret"] not in repr(session.execute(select(TokenRow.__table__)).all())
    assert made["secret"] not in rig.http.get("/api/v1/tokens").text
    rig.submit(token=made["secret"])

    assert rig.http.delete(f"/api/v1/tokens/{made['id']}").json()["revoked"]
    assert rig.upload(token=made["secret"]).json()["error"]["code"] == "bad_token"


def test_a_token_for_named_projects_touches_no_other(rig):
    wheel = rig.publish("theirs")
    token = rig.new_token("upload", ["My_Own"])
    assert rig.submit(source("my.own"), token=token)["project"] == "my-own"
    assert rig.submit(source(None), {"name": "my-own"}, token=token)["project"] == "my-own"
    assert "'name' option" in rig.upload(source(None), token=token).json()["error"]["message"]
    assert rig.upload(source("theirs"), token=token).status_code == 403
    for route in (
        "POST builds/1/cancel",
        "POST builds/1/retry",
        f"PUT wheels/{wheel['filename']}/yank",
    ):
        method, path = route.split()
        assert rig.http.request(method, f"/api/v1/{path}", headers=bearer(token)).status_code == 403
    assert (
        rig.http.post(
            "/api/v1/tokens", json={"name": "x", "role": "worker", "projects": ["a"]}
        ).status_code
        == 400
    )


def test_basic_works_as_installers_send_it_but_not_from_another_site(rig):
    rig.configure(private=True)
    for headers in (basic("__token__", "admin"), basic("admin", "")):
        assert rig.anonymous.get("/simple/", headers=headers).status_code == 200
    for headers in (
        basic("admin", "wrong"),
        {"Authorization": "Basic %"},
        {"Authorization": b"Bearer \xff"},
    ):
        assert rig.anonymous.get("/simple/", headers=headers).status_code == 401

    form = {"files": {"source": ("a", source())}}
    assert (
        rig.anonymous.post("/api/v1/builds", headers=basic("", "admin"), **form).status_code == 202
    )
    cross_site = {**basic("", "admin"), "Origin": "https://example.org"}
    assert rig.anonymous.post("/api/v1/builds", headers=cross_site, **form).status_code == 403


def test_a_new_first_admin_token_revokes_the_old_one(rig):
    with rig.farm.database.writing() as session:
        tokens.install_own_token(session, "rotated", "first admin", "admin")
    assert rig.http.get("/api/v1/tokens").status_code == 401
    assert rig.http.get("/api/v1/tokens", headers=bearer("rotated")).status_code == 200


def test_a_host_worker_is_refused_unless_the_operator_allows_it(rig):
    earlier = rig.worker(runner="host")
    job = rig.submit()["jobs"][0]
    rig.configure(allow_host_runner=False)
    refused = rig.worker(runner="host").registration
    assert refused.status_code == 403
    assert "ALLWHEEL_ALLOW_HOST_RUNNER" in refused.json()["error"]["message"]
    assert earlier.claim(job) is None
    assert rig.worker(runner="container").claim(job)


def install(rig, secret):
    """Which of the secrets work, after a start with this one."""
    with rig.farm.database.writing() as session:
        tokens.install_own_token(session, secret, "first admin", "admin")
    return [
        each
        for each in ("admin", "b")
        if rig.http.get("/api/v1/tokens", headers=bearer(each)).is_success
    ]


def test_an_admin_token_that_is_changed_back_works_again_unless_an_admin_revoked_it(rig):
    for secret in ("b", "admin", "b", "admin", "admin"):
        assert install(rig, secret) == [secret]
    rig.http.delete("/api/v1/tokens/1").raise_for_status()
    assert [install(rig, secret) for secret in ("admin", "b", "admin", "b")] == [
        [],
        ["b"],
        [],
        ["b"],
    ]


def test_a_token_of_another_role_does_not_become_the_admin_token(rig):
    with pytest.raises(InputError, match="read role"):
        install(rig, rig.new_token("read"))
    assert rig.http.get("/api/v1/tokens").is_success
