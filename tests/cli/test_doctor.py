import json

import pytest

from support.needs import need


@pytest.fixture
def doctor(allwheel, index, monkeypatch):
    """ALLWHEEL_URL names a server that is not a farm."""
    monkeypatch.setenv("ALLWHEEL_URL", index.origin)

    def run():
        status, out, _ = allwheel("doctor", "--json")
        return status, {check["name"]: check for check in json.loads(out)["checks"]}

    return run


def test_a_bare_machine_is_told_how_to_fix_each_lack(doctor, allwheel, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, checks = doctor()
    assert status == 3
    assert {name: check["state"] for name, check in checks.items()} == {
        **dict.fromkeys(["compiler", "engine", "service"], "problem"),
        **dict.fromkeys(["emulator", "ccache"], "warning"),
        "image": "skipped",
    }
    text = allwheel("doctor")[1]
    for advice in (
        "build-essential",
        "install podman",
        "apt install qemu-user,",
        "install ccache",
        "allwheel serve",
    ):
        assert advice in text


def test_a_complete_machine_passes(doctor, engine, image, monkeypatch):
    need("ccache")
    monkeypatch.setenv("ALLWHEEL_ENGINE", engine)
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "none")
    for name in ("PIP_INDEX_URL", "ALLWHEEL_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    _, checks = doctor()
    assert [name for name, check in checks.items() if check["state"] != "ok"] == ["service"]


def test_a_broken_compiler_and_an_absent_image_are_warnings(doctor, engine, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_ENGINE", engine)
    monkeypatch.setenv("ALLWHEEL_IMAGE", "localhost/absent:1")
    monkeypatch.setenv("CC", "cc -nostdinc")
    _, checks = doctor()
    assert (checks["compiler"]["state"], checks["image"]["state"]) == ("warning", "warning")
    assert "error" in checks["compiler"]["detail"]
    assert f"{engine} pull localhost/absent:1" in checks["image"]["fix"]
