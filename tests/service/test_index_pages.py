"""The index, as its specifications describe it."""

import re
from html.parser import HTMLParser
from urllib.parse import urljoin

from support.farm_rig import sha256, source

JSON = "application/vnd.pypi.simple.v1+json"
HTML = "application/vnd.pypi.simple.v1+html"


def links(page):
    found = []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.extend([dict(attributes)] if tag == "a" else [])

    Parser().feed(page.text)
    return found


def test_the_json_page_has_what_version_1_1_requires(rig):
    wheel, _ = rig.publish("My_Lib", "1.10+local"), rig.publish("my-lib", "1.9")
    page = rig.http.get("/simple/my-lib/", headers={"Accept": JSON})
    content = page.json()
    file = content["files"][0]
    url = urljoin(str(page.url), file["url"])
    metadata, data = rig.http.get(f"{url}.metadata").content, rig.http.get(url).content

    assert (content["meta"], content["name"]) == ({"api-version": "1.1"}, "my-lib")
    assert content["versions"] == ["1.9", "1.10+local"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", file.pop("upload-time"))
    assert file == {
        "filename": wheel["filename"],
        "url": file["url"],
        "hashes": {"sha256": sha256(data)},
        "requires-python": "<4,>=3.9",
        "core-metadata": {"sha256": sha256(metadata)},
        "size": len(data),
        "yanked": False,
    }
    assert b"Name: my-lib" in metadata
    assert rig.http.get("/simple/", headers={"Accept": JSON}).json()["projects"] == [
        {"name": "my-lib"}
    ]


def test_the_html_page_says_the_same_and_keeps_a_reason_as_text(rig):
    wheel = rig.publish()
    assert links(rig.http.get("/simple/")) == [{"href": "tiny/"}]
    yank = f"/api/v1/wheels/{wheel['filename']}/yank"
    reason = '"><script>alert(1)</script>'
    for request, in_html, in_json in [
        (lambda: rig.http.put(yank, json={"reason": reason}), {"data-yanked": reason}, reason),
        (lambda: rig.http.put(yank), {"data-yanked": ""}, True),
        (lambda: rig.http.delete(yank), {}, False),
    ]:
        request().raise_for_status()
        metadata = rig.http.get(f"{wheel['url']}.metadata").content
        assert links(rig.http.get("/simple/tiny/")) == [
            {
                "href": f"../../files/{wheel['filename']}#sha256={wheel['sha256']}",
                "data-requires-python": "<4,>=3.9",
                "data-core-metadata": f"sha256={sha256(metadata)}",
                **in_html,
            }
        ]
        assert (
            rig.http.get("/simple/tiny/", headers={"Accept": JSON}).json()["files"][0]["yanked"]
            == in_json
        )


def test_the_format_follows_the_accept_header(rig):
    for accept, expected in [
        ("*/*", "text/html"),
        (f"{JSON}, {HTML}; q=0.1, text/html; q=0.01", JSON),
        (f"{JSON};q=0.2, {HTML}", HTML),
        ("application/vnd.pypi.simple.latest+json", JSON),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "text/html"),
        ("nonsense", "text/html"),
    ]:
        page = rig.http.get("/simple/", headers={"Accept": accept})
        assert (page.headers["Content-Type"].partition(";")[0], page.headers["Vary"]) == (
            expected,
            "Accept, Accept-Encoding, User-Agent",
        )
    assert rig.http.get(f"/simple/?format={JSON}").headers["Content-Type"] == JSON
    assert rig.http.get("/simple/", headers={"Accept": "application/json"}).status_code == 406


def test_other_spellings_lead_to_the_one_page(rig):
    rig.publish("my-lib")
    for path in ("/simple/My_Lib/", "/simple/my.lib", "/simple/my-lib"):
        assert rig.http.get(path).url.path == "/simple/my-lib/"
    assert rig.http.get("/simple").url.path == "/simple/"
    assert rig.http.get("/simple/other/").status_code == 404


def test_files_have_ranges_and_are_cached_for_good_and_pages_are_revalidated(rig):
    wheel = rig.publish(symbols=b"symbols")
    whole = rig.http.get(wheel["url"])
    assert whole.headers["Cache-Control"] == "public, max-age=31536000, immutable"
    assert rig.http.head(wheel["url"]).headers["Content-Length"] == str(wheel["size"])
    tail = rig.http.get(
        wheel["url"], headers={"Range": "bytes=-10", "If-Range": whole.headers["ETag"]}
    )
    assert (tail.status_code, tail.content) == (206, whole.content[-10:])
    assert rig.http.get(wheel["url"], headers={"Range": "bytes=99999-"}).status_code == 416
    assert (
        rig.http.get(wheel["url"], headers={"If-None-Match": whole.headers["ETag"]}).status_code
        == 304
    )
    assert rig.http.get(wheel["symbols_url"]).content == b"symbols"
    assert rig.http.get(wheel["report_url"]).json()["wheel"]["sha256"] == wheel["sha256"]

    known = {"If-None-Match": rig.http.get("/simple/tiny/").headers["ETag"]}
    assert rig.http.get("/simple/tiny/", headers=known).status_code == 304
    rig.publish()
    assert rig.http.get("/simple/tiny/", headers=known).status_code == 200
    rig.configure(private=True)
    assert rig.http.get(wheel["url"]).headers["Cache-Control"].startswith("private")


def test_the_upload_url_checks_the_digest_and_takes_the_same_file_twice(rig):
    def upload(path="/legacy/", **fields):
        form = {
            ":action": "file_upload",
            "filetype": "sdist",
            "sha256_digest": sha256(source()),
            **fields,
        }
        return rig.http.post(
            path,
            data=form,
            files={"content": ("tiny-1.0.tar.gz", source())},
            follow_redirects=False,
        )

    assert "SHA-256" in upload(sha256_digest="0" * 64).text
    assert [upload(path).status_code for path in ("/legacy/", "/legacy")] == [200, 200]
    assert len(rig.http.get("/api/v1/builds").json()["items"]) == 1
