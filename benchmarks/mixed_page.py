"""The processor time for a page with our wheels and the upstream's files, at two sizes.

    python benchmarks/mixed_page.py

Each page is fetched from an upstream on loopback, judged and written, with nothing cached.
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from allwheel_service.db.models import BuildRow, OriginRow, WheelRow

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.farm_rig import Rig
from support.upstream_index import JSON, UpstreamIndex

ROUNDS = 5
PYTHONS = [f"cp3{minor}-cp3{minor}" for minor in range(10, 15)]
PLATFORMS = ["manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "macosx_11_0_arm64", "win_amd64"]
PLATFORMS += ["musllinux_1_2_x86_64", "musllinux_1_2_aarch64", "macosx_11_0_x86_64", "win32"]
PLATFORMS += ["manylinux_2_17_s390x", "win_arm64"]


def add_project(rig, upstream, name, releases):
    """Each release has 50 files on the upstream, and 5 wheels of ours."""
    tags = [f"{python}-{platform}" for python in PYTHONS for platform in PLATFORMS][:49]
    with rig.farm.database.writing() as session:
        for number in range(releases):
            stem = f"{name}-1.{number}"
            sha256 = upstream.add(name, f"{stem}.tar.gz", stem.encode())["hashes"]["sha256"]
            for tag in tags:
                upstream.add(name, f"{stem}-{tag}.whl", f"{stem}{tag}".encode())
            session.add(OriginRow(project=name, sha256=sha256, is_upstream=True))
            known = {"project": name, "version": f"1.{number}"}
            build = BuildRow(**known, state="succeeded", options={}, token_id=1, created_at=0)
            build.source_filename = build.source_sha256 = build.fingerprint = sha256
            for python in PYTHONS:
                wheel = WheelRow(**known, size=1, published_at=1, verdict="fit", has_reference=True)
                wheel.filename = f"{stem}-1-{python}-manylinux_2_28_x86_64.whl"
                wheel.sha256 = wheel.metadata_sha256 = wheel.report_sha256 = sha256
                build.wheels.append(wheel)
            session.add(build)


def seconds(rig, upstream, name, releases):
    # A changed page is read and written anew.
    upstream.projects[name][0]["size"] += 1
    start = time.process_time()
    reply = rig.http.get(f"/simple/{name}/", headers={"Accept": JSON})
    spent = time.process_time() - start
    files = reply.raise_for_status().json()["files"]
    assert sum(not file["yanked"] for file in files) == 55 * releases
    return spent


def main():
    sizes = {"small": 40, "large": 400}
    settings = {"upstream_cache_seconds": 0, "upstream_timeout_seconds": 400}
    with (
        tempfile.TemporaryDirectory() as folder,
        UpstreamIndex() as upstream,
        closing(Rig(Path(folder), upstream_url=upstream.url, **settings)) as rig,
    ):
        for name, releases in sizes.items():
            add_project(rig, upstream, name, releases)
        turns = [[seconds(rig, upstream, *size) for size in sizes.items()] for _ in range(ROUNDS)]
    small, large = map(statistics.median, zip(*turns, strict=True))
    print(f"200 of ours and 2,000 of the upstream's: {small:.3f} s")
    print(f"2,000 and 20,000: {large:.3f} s, or {large / small:.1f} times as long")


if __name__ == "__main__":
    main()
