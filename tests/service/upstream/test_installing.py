"""Real pip and uv, given only the farm's index."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from allwheel._cli.main import cli
from allwheel._cpu.levels import levels_of
from allwheel._driver.protocol import Gain
from support.farm_rig import played_wheel
from support.farm_servers import eventually
from support.installers import INSTALLERS
from support.package_index import CPYTHON, MACHINE
from support.reports import level_report
from support.upstream_index import PURE, UpstreamIndex

OURS = {"arch": MACHINE, "platform": "manylinux_2_28"}
each_installer = pytest.mark.parametrize("installer", INSTALLERS)


def locked(name, *files):
    return f"{name}==1.0 " + " ".join(f"--hash=sha256:{file['hashes']['sha256']}" for file in files)


@each_installer
def test_each_package_comes_from_where_it_should(rig, upstream, install, installer):
    upstream.add_wheel("pure", tag=PURE, requires=["unbuilt"])
    for name in ("unbuilt", "built", "newer", "outranked", "slower"):
        upstream.release(name)
    upstream.add_wheel("outranked", tag=f"{CPYTHON}-{CPYTHON}-manylinux_2_31_{MACHINE}")
    for name in ("built", "newer", "outranked", "private"):
        rig.publish(name, **OURS)
    rig.publish("slower", **OURS, gain_over_published=Gain(0.8, 0.7, 0.9, 9))
    upstream.release("newer", "2.0")
    upstream.release("private", "99.0")
    upstream.release("built", "2.0", yanked=True)
    upstream.release("built", "3.0", requires_python=">=3.99")

    # These are then served from their last copies.
    for name in ("unbuilt", "built", "slower"):
        rig.http.get(f"/simple/{name}/")
        upstream.replies[f"/simple/{name}/"] = (500, {}, b"")

    assert install(
        installer, rig.url, "pure", "built", "newer", "outranked", "private", "slower==1.0"
    ) == {
        *("upstream pure-1.0", "upstream unbuilt-1.0", "farm built-1.0", "upstream newer-2.0"),
        *("upstream outranked-1.0", "farm private-1.0", "upstream slower-1.0"),
    }
    assert f"manylinux_2_31_{MACHINE}.whl outranks" in rig.http.get("/simple/outranked/").text
    assert "outranks" not in rig.http.get("/simple/built/").text


def test_another_platform_gets_the_upstreams_wheel(rig, upstream, install):
    upstream.release("tiny")
    rig.publish(**OURS)
    assert install("uv", rig.url, "tiny", flags=["--python-platform", "aarch64-apple-darwin"]) == {
        "upstream tiny-1.0"
    }


@each_installer
@pytest.mark.parametrize("states_hashes", [True, False])
def test_a_hashed_lock_keeps_installing_what_it_did(start_farm, install, installer, states_hashes):
    with UpstreamIndex(speaks_json=states_hashes, states_hashes=states_hashes) as upstream:
        rig = start_farm(upstream)
        theirs = upstream.release("theirs")
        upstream.release("ours")
        for name in ("theirs", "ours"):
            rig.http.put(f"/api/v1/names/{name}", json={"private": False})
            wheel = rig.publish(name, **OURS)
        rig.publish(
            "ours",
            **OURS,
            content=played_wheel(
                "ours-1.0", "Metadata-Version: 2.1\nName: ours\nVersion: 1.0", "rebuilt"
            ),
        )
        lock = [locked("theirs", *theirs), locked("ours", {"hashes": {"sha256": wheel["sha256"]}})]
        assert install(installer, rig.url, *lock) == {"upstream theirs-1.0", "farm ours-1.0"}


@each_installer
def test_an_upstream_with_credentials_is_proxied(start_farm, install, installer):
    with UpstreamIndex(password="secret") as upstream:
        rig = start_farm(upstream, private=True)
        upstream.release("tiny")
        with_token = rig.url.replace("//", f"//__token__:{rig.new_token('read')}@")
        assert install(installer, with_token, "tiny") == {"upstream tiny-1.0"}
        assert {headers["User-Agent"].partition("/")[0] for _, headers in upstream.requests} == {
            "allwheel"
        }


def test_the_copy_of_a_lock_never_holds_a_slower_wheel(rig, upstream, install, tmp_path):
    """uv is not shown that wheel, so a lock with its hash alone would not install."""
    lock = [locked(name, *upstream.release(name)) for name in ("faster", "slower")]
    path = tmp_path / "requirements.txt"
    path.write_text("\n".join([f"--index-url {upstream.url}", *lock]))
    worker = rig.worker(arch=MACHINE)
    variables = {"ALLWHEEL_URL": rig.url, "ALLWHEEL_TOKEN": "admin"}
    with ThreadPoolExecutor() as pool:
        submit = pool.submit(CliRunner().invoke, cli, ["submit", "-r", str(path)], env=variables)
        eventually(
            lambda: submit.done() or rig.http.get("/api/v1/builds/2").is_success, "the builds"
        )
        for number, gain in enumerate([Gain(1.5, 1.4, 1.6, 9), Gain(0.8, 0.7, 0.9, 9)], 1):
            worker.claim(rig.get({"id": number})["jobs"][0]).succeed(
                platform="manylinux_2_28",
                levels=[level_report(levels_of(MACHINE)[0].name)],
                gain_over_published=gain,
            )
    assert "kept     slower 1.0: ours is held\n           Held for slower" in submit.result().output
    copy = path.with_name("requirements.allwheel.txt").read_text()
    assert (f"--find-links {rig.url}/builds/1/links" in copy, "--extra-index-url" in copy) == (
        True,
        False,
    )
    assert install("uv", rig.url, copy) == {"farm faster-1.0", "upstream slower-1.0"}
