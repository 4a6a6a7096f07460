"""Builds of a release that the service fetches."""

import pytest

from allwheel._errors import InputError
from allwheel_service.auth import tokens
from allwheel_service.builds.releases import build_by_name
from allwheel_service.errors import ApiError
from support.package_index import MACHINE
from support.upstream_index import PURE


def build(rig, requirement, token="admin", **given):
    with rig.farm.database.reading() as session:
        caller = tokens.find_caller(session, token)
    return rig.get({"id": build_by_name(rig.farm, caller, requirement, given)})


def test_a_name_gives_the_release_that_pip_would_take_and_a_pin_gives_any(rig, upstream):
    sdist, *_ = upstream.release("Tiny_Lib", "1.0")
    upstream.release("tiny_lib", "2.0", yanked=True)
    upstream.release("tiny_lib", "3.0", requires_python=">=3.99")
    upstream.release("tiny_lib", "4.0rc1")
    first = build(rig, " tiny.lib ", pgo=False)
    assert (first["project"], first["version"], first["source_sha256"]) == (
        "tiny-lib",
        "1.0",
        sdist["hashes"]["sha256"],
    )
    assert first["options"]["pgo"] is False
    assert build(rig, "tiny-lib", pgo=False)["id"] == first["id"]
    assert build(rig, "tiny-lib==2.0")["version"] == "2.0"
    worker = rig.worker(arch=MACHINE)
    assert worker.claim(build(rig, "tiny-lib", rebuild=True)["jobs"][0]).assignment[
        "needs_isolation"
    ]


def test_what_cannot_be_built_is_refused_with_the_reason(rig, upstream):
    upstream.add_wheel("pure", tag=PURE)
    upstream.add_wheel("closed")
    upstream.release("tiny")
    upstream.contents[upstream.add_sdist("changed")["filename"]] = b"other bytes"
    rig.publish("own")
    for requirement, complaint in [
        ("pure", "pure Python"),
        ("closed", "no source distribution"),
        ("tiny==7", "the newest releases are 1.0"),
        ("changed", "does not have the hash"),
        ("absent", "no project 'absent'"),
        ("own", "is private"),
        (f"tiny @ {upstream.origin}/files/tiny-1.0.tar.gz", "not a package's name"),
    ]:
        with pytest.raises((ApiError, InputError), match=complaint):
            build(rig, requirement)
    with pytest.raises(ApiError, match="limited to other"):
        build(rig, "tiny", rig.new_token("upload", ["other"]))


def test_the_upstreams_wheel_is_the_reference(rig, upstream):
    _, linux, _ = upstream.release("tiny")
    worker = rig.worker(arch=MACHINE)
    reference = worker.claim(build(rig, "tiny")["jobs"][0]).assignment["reference"]
    assert reference == {"filename": linux["filename"], "sha256": linux["hashes"]["sha256"]}
