"""Giving a colleague access to one project, and taking it back."""

from playwright.sync_api import expect

from support.dashboard_looks import inspect
from support.dashboard_scenes import MARKUP, sign_in
from support.farm_rig import bearer, source


def test_making_listing_and_revoking_a_token(rig, page, console):
    rig.publish("brisk")
    rig.configure(private=True)
    claims = {"repository": "acme/brisk", "ref": "refs/tags/*"}
    publisher = {"issuer": "https://issuer.invalid", "claims": claims}
    release = {"name": "release", "role": "upload", "projects": ["next"], "publisher": publisher}
    rig.http.post("/api/v1/tokens", json=release).raise_for_status()
    sign_in(page, rig.url)
    page.get_by_role("link", name="Tokens").click()
    expect(page.locator("#token-2")).to_contain_text("repository=acme/brisk")

    page.get_by_role("button", name="New token").click()
    form = page.locator("#new-token")
    form.locator("[name=label]").fill(MARKUP)
    form.locator("[name=role]").select_option("upload")
    form.locator("[name=projects]").fill("brsik")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("Did you mean brisk?")
    assert "400" in console.pop()
    inspect(page, "new-token")
    form.locator("[name=projects]").fill("Brisk, ")
    page.keyboard.press("Enter")
    row = page.locator("#token-3")
    expect(row).to_contain_text("Until")
    secret = page.locator("#secret code").inner_text()

    origin = '{"repository": "git@example.org:acme/brisk.git", "tag": "v2", "commit": "%s"}'
    upload = {"files": {"source": source("brisk", "2")}, "data": {"origin": origin % ("ab" * 20)}}
    rig.http.post("/api/v1/builds", headers=bearer(secret), **upload).raise_for_status()
    expect(row.locator("[data-warning*='1 unfinished build']")).to_be_visible()
    row.get_by_role("button", name="Revoke").click()
    page.locator("#question").get_by_role("button", name="Revoke").click()
    expect(row).to_contain_text("That cancelled #2")
    inspect(page, "tokens")

    row.get_by_role("link", name="#2").click()
    expect(page.locator("#origin")).to_contain_text(f"Sent by {MARKUP}")
    inspect(page, "origin")
    page.go_back()
    expect(row).to_contain_text("Revoked")
    assert secret not in page.content()
    page.goto("about:blank")
