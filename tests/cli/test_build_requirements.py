"""`allwheel build -r`, with real pip and uv installing from the copy."""

import json
import platform
import shutil
import subprocess
import sys
from functools import partial

import pytest
import uv

from allwheel._errors import InputError, ProjectImageError, UnavailableError
from support.farm import QUICK
from support.farm_projects import quick_project
from support.package_index import LINUX_TAG, sha256_of
from support.projects import write_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_qemu")]
FLAGS = [
    "--runner",
    "host",
    "--levels",
    *QUICK["levels"],
    "--no-emulated-tests",
    "--from-source",
    "--no-find-tests",
]
INSTALLERS = {
    "pip": [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--disable-pip-version-check",
        "--no-cache-dir",
    ],
    "uv": [uv.find_uv_bin(), "pip", "install", "--no-cache", "--python", sys.executable],
}


def installs_ours(installer, file, target, *flags):
    """By each installed package's name, whether it is our wheel."""
    command = [*INSTALLERS[installer], *flags, "-r", file, "--target", target]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return {
        each.name.partition("-")[0]: (each / "allwheel.json").exists()
        for each in target.glob("*.dist-info")
    }


def hashed(name, *files):
    return f"{name}==1.0 " + " ".join(f"--hash=sha256:{sha256_of(each)}" for each in files)


def test_a_file_is_built_once_and_its_copy_installs_our_wheels(index, allwheel, tmp_path):
    # With this machine's own C library in its tag, installers prefer the published wheel.
    newer = LINUX_TAG.replace("2_28", platform.libc_ver()[1].replace(".", "_"))
    alpha = hashed("alpha", index.add_sdist("alpha"), index.add_built_wheel("alpha", tag=newer))
    broken = index.add_sdist("broken", make=partial(quick_project, code="#error no such library"))
    pure = hashed("pure", index.add_wheel("pure", tag="py3-none-any"))
    lines = [
        f"--index-url {index.url}",
        alpha,
        hashed("broken", broken, index.add_built_wheel("broken")),
        pure,
    ]
    write_files(tmp_path, {"app/r.txt": "\n".join(lines), "app/loose.txt": "alpha"})
    build = partial(allwheel, "build", *FLAGS, "-o", "app/my wheels", "-r")

    status, out, err = build("app/r.txt")
    assert status == 1, out + err
    assert "1 built, 1 skipped, 1 failed." in out
    assert "no such library" in out
    assert "old wheel of broken. Pass --keep-published" in err
    assert not (tmp_path / "app/r.allwheel.txt").exists()
    (wheel,) = tmp_path.glob("app/my wheels/*.whl")
    made = wheel.stat().st_mtime_ns

    status, out, err = build("app/r.txt", "--keep-published", "--json")
    assert status == 0, out + err
    summary = json.loads(out)
    assert [each["result"] for each in summary["packages"]] == ["built", "failed", "skipped"]
    assert tmp_path / summary["packages"][0]["wheels"][0]["path"] == wheel
    assert wheel.stat().st_mtime_ns == made
    assert "Warning: the rebuild of broken failed" in err
    assert "# The rebuild of broken 1.0 failed" in (tmp_path / summary["copy"]).read_text()

    assert build("app/loose.txt", "--pins", "broken==1.0")[0] == 0
    assert wheel.stat().st_mtime_ns == made
    for installer in INSTALLERS:
        found = installs_ours(
            installer, "app/loose.allwheel.txt", tmp_path / f"loose-{installer}", "-i", index.url
        )
        assert found == {"alpha": True}

    # A build with other options neither stands in for this one nor hides it from installers.
    status, out, _ = build("app/loose.txt", "--find-tests", "--json")
    assert (status, len(list(wheel.parent.glob("*.whl")))) == (0, 2)
    # That one ran no tests, so it is delivered, and the copy leaves the published wheel in place.
    (package,) = json.loads(out)["packages"]
    assert (package["result"], package["verdict"], package["notes"][0][:17]) == (
        "kept",
        "held",
        "Held for no-tests",
    )
    assert "--accept no-tests" in package["notes"][1]
    assert (tmp_path / "app/loose.allwheel.txt").read_text().splitlines()[1:] == [
        "alpha",
        "# allwheel-wheels:",
    ]
    shutil.move("app", "moved")
    for installer in INSTALLERS:
        found = installs_ours(
            installer, "moved/r.allwheel.txt", tmp_path / installer, "--require-hashes"
        )
        assert found == {"alpha": True, "broken": False, "pure": False}


def test_each_kind_of_file_gets_a_copy_that_installs(index, allwheel, tmp_path, monkeypatch):
    files = [index.add_sdist("alpha"), index.add_built_wheel("alpha")]
    listed = ", ".join(
        f'{{ file = "{each.name}", hash = "sha256:{sha256_of(each)}" }}' for each in files
    )
    project = (
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies ='
        ' ["alpha"]'
    )
    poetry = (
        f'[[package]]\nname = "alpha"\nversion = "1.0"\ngroups = ["main"]\nfiles = [{listed}]\n'
    )
    poetry += (
        f'source = {{ type = "legacy", url = "{index.url}" }}\n[metadata]\nlock-version = "2.1"'
    )
    write_files(
        tmp_path,
        {"pyproject.toml": project, "poetry.lock": poetry, "r.txt": f"-i {index.url}\nalpha"},
    )
    export = [
        "export",
        "--no-cache",
        "--python",
        sys.executable,
        "--default-index",
        index.url,
        "-qo",
        "pylock.toml",
    ]
    subprocess.run([uv.find_uv_bin(), *export], check=True)

    for name in ("r.txt", "pylock.toml", "uv.lock", "poetry.lock"):
        status, out, err = allwheel("build", "-r", name, *FLAGS, "--json")
        assert status == 0, out + err
        assert ("The same build is in" in err) == (name != "r.txt")
        for installer in INSTALLERS if name in ("r.txt", "uv.lock") else ["uv"]:
            copy = json.loads(out)["copy"]
            assert installs_ours(installer, copy, tmp_path / f"{installer}-{name}") == {
                "alpha": True
            }

    def refuse(*_):
        raise InputError("a build began")

    monkeypatch.setattr("allwheel._pipeline.local_build.run_job", refuse)
    assert "a build began" in allwheel("build", "-r", "r.txt", *FLAGS, "--rebuild")[1]
    for name, value in (("CFLAGS", "-DOTHER"), ("ALLWHEEL_CONSTRAINTS", str(tmp_path / "r.txt"))):
        with monkeypatch.context() as changed:
            changed.setenv(name, value)
            assert "a build began" in allwheel("build", "-r", "r.txt", *FLAGS)[1]
    assert allwheel("build", "-r", "r.txt", *FLAGS)[0] == 0
    (wheel,) = tmp_path.glob("wheelhouse/*.whl")
    (report,) = tmp_path.glob("wheelhouse/*.report.json")
    as_built = report.read_text()
    report.write_text(json.dumps({**json.loads(as_built), "image_id": "another image"}))
    assert "a build began" in allwheel("build", "-r", "r.txt", *FLAGS)[1]
    report.write_text(as_built)
    wheel.write_bytes(b"cut short")
    assert "a build began" in allwheel("build", "-r", "r.txt", *FLAGS)[1]


def add_release_with_a_tool(index, requires="tool"):
    """Tool 1.0 is older than the published wheel, and 2.0 is newer. The build fails with 0.1."""
    for version, year in (("0.1", 2010), ("1.0", 2020), ("2.0", 2022)):
        files = {"tool.py": f"VERSION = {version}"}
        index.add_wheel(
            "tool", version, tag="py3-none-any", files=files, upload_time=f"{year}-01-01T00:00:00Z"
        )
    toml = (
        f"[build-system]\nrequires = ['{requires}']\nbuild-backend = 'backend'\nbackend-path ="
        " ['.']"
    )
    make = partial(
        quick_project,
        during_build="import tool; assert tool.VERSION >= 1",
        files={"pyproject.toml": toml},
    )
    index.add_sdist("alpha", make=make)
    index.add_built_wheel("alpha", upload_time="2021-01-01T00:00:00Z")


def built_with(allwheel, tmp_path, lines, *flags):
    """The build requirements of alpha, the codes of its findings, and its wheel."""
    write_files(tmp_path, {"r.txt": lines})
    status, out, err = allwheel("build", "-r", "r.txt", *FLAGS, "--json", *flags)
    assert status == 0, out + err
    package = json.loads(out)["packages"][0]
    wheel = package["wheels"][0]["path"]
    report = json.loads((tmp_path / f"{wheel}.report.json").read_text())
    return report["build_requirements"], [each["code"] for each in package["findings"]], wheel


def test_the_tools_are_of_the_releases_day_unless_the_lock_pins_them(index, allwheel, tmp_path):
    add_release_with_a_tool(index, "tool>=1")
    index.add_wheel("other", tag="py3-none-any")
    build = partial(built_with, allwheel, tmp_path)
    tools, codes, dated = build("alpha")
    assert (tools, "undated-tools" in codes) == (["tool==1.0"], False)
    assert build("alpha\nother==1.0")[2] == dated

    test = "python -c 'import alpha, tool; assert tool.VERSION == 1'"
    assert build("alpha\ntool==1.0", "--test-requires", "tool", "--test-command", test)
    tools, codes, pinned = build("alpha\ntool==2.0")
    assert (tools, "undated-tools" in codes) == (["tool==2.0"], False)
    assert pinned != dated

    write_files(tmp_path, {"r.txt": "alpha\ntool==0.1"})
    assert (
        "cannot be installed with the pin tool==0.1" in allwheel("build", "-r", "r.txt", *FLAGS)[1]
    )


@pytest.mark.parametrize(
    "date", ["2000-01-01", "2015-01-01"], ids=["none to install", "too old to build"]
)
def test_todays_tools_stand_in_and_a_finding_says_so(index, allwheel, tmp_path, date):
    add_release_with_a_tool(index)
    flags = ["--tools-date", date, "--test-command", "", "--find-tests"]
    tools, codes, _ = built_with(allwheel, tmp_path, "alpha", *flags)
    assert "alpha==1.0" in (tmp_path / "r.allwheel.txt").read_text()
    assert (tools, codes.count("undated-tools")) == (["tool==2.0"], 1)


@pytest.mark.parametrize(("error", "status"), [(ProjectImageError, 0), (UnavailableError, 3)])
def test_one_projects_missing_image_does_not_end_the_run(
    index, allwheel, tmp_path, monkeypatch, error, status
):
    def refuse(*_):
        raise error("no such image")

    index.add_sdist("alpha")
    write_files(tmp_path, {"r.txt": f"-i {index.url}\nalpha"})
    monkeypatch.setattr("allwheel._pipeline.local_build.run_job", refuse)
    assert allwheel("build", "-r", "r.txt", *FLAGS, "--keep-published")[0] == status
    assert (tmp_path / "r.allwheel.txt").exists() == (status == 0)
