"""`allwheel submit -r` against a real farm, with real pip and uv installing from the copy."""

import json
import platform
import re
import subprocess
import sys
from functools import partial

import pytest
import uv

from support.farm import QUICK, LiveFarm
from support.farm_projects import quick_project
from support.package_index import CPYTHON, LINUX_TAG, PackageIndex, sha256_of

FLAGS = ["--levels", *QUICK["levels"], "--no-emulated-tests", "--from-source", "--no-find-tests"]
COMPILED = ("alpha", "beta", "gamma")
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


@pytest.fixture(scope="module")
def running_farm(tmp_path_factory):
    # With room for one queued build, the command has to wait for its turn.
    with LiveFarm(tmp_path_factory.mktemp("farm"), max_queued_builds=1) as farm:
        yield farm


@pytest.fixture
def farm(running_farm, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_URL", running_farm.url)
    monkeypatch.setenv("ALLWHEEL_TOKEN", running_farm.new_token("upload"))
    return running_farm


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The index, and each package's files on it. Like hnswlib, gamma has no wheel."""
    with PackageIndex(tmp_path_factory.mktemp("index")) as index:
        files = {name: [index.add_sdist(name)] for name in (*COMPILED, "pure")}
        # With this machine's own C library in its tag, it installs nowhere that ours does not.
        newest = LINUX_TAG.replace("2_28", platform.libc_ver()[1].replace(".", "_"))
        files["alpha"] += [
            index.add_built_wheel("alpha", tag=newest),
            index.add_wheel("alpha", tag=f"{CPYTHON}-{CPYTHON}-win_amd64"),
        ]
        files["beta"].append(index.add_built_wheel("beta"))
        files["pure"].append(index.add_wheel("pure", tag="py3-none-any"))
        yield index, files


def assert_installs_ours(installer, file, target):
    command = [*INSTALLERS[installer], "--require-hashes", "-r", file, "--target", target]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    code = "import alpha, beta, gamma, pure; print(alpha.level(), beta.level(), gamma.level())"
    assert len(subprocess.check_output([sys.executable, "-c", code], cwd=target).split()) == len(
        COMPILED
    )
    assert len(list(target.glob("*.dist-info/allwheel.json"))) == len(COMPILED)


def test_a_hashed_file_gives_three_wheels_and_one_skip(farm, published, allwheel, tmp_path):
    index, files = published
    lines = [
        f"{name}==1.0 " + " ".join(f"--hash=sha256:{sha256_of(each)}" for each in files[name])
        for name in files
    ]
    (tmp_path / "requirements.txt").write_text("\n".join([f"--index-url {index.url}", *lines]))
    status, out, err = allwheel("submit", "-r", "requirements.txt", *FLAGS, "-o", "wheels")
    assert status == 0, out + err
    assert "3 built, 1 skipped, 0 failed." in out
    assert "skipped  pure 1.0: it is pure Python" in out
    assert (out + err).count("pure 1.0") == 1
    assert len(list(tmp_path.glob("wheels/*.whl"))) == len(COMPILED)
    (address,) = re.findall(r"All of its builds: (\S+)", err)
    assert re.search("(?s)3 built, 1 skipped.*pure 1.0.*pure Python", farm.http.get(address).text)
    copy = (tmp_path / "requirements.allwheel.txt").read_text()
    assert [sha256_of(file) in copy for file in files["alpha"]] == [True, False, True]
    for installer in INSTALLERS:
        assert_installs_ours(installer, "requirements.allwheel.txt", tmp_path / installer)


def test_a_pin_that_no_build_installed_starts_no_new_build(farm, published, allwheel, tmp_path):
    def build_id(*others):
        (tmp_path / "r.txt").write_text(
            "\n".join([f"--index-url {published[0].url}", "gamma", *others])
        )
        return json.loads(allwheel("submit", "-r", "r.txt", *FLAGS, "--json")[1])["packages"][0][
            "build_id"
        ]

    assert build_id("pure==1.0") == build_id("pure==1.0", "never==2 ; os_name == 'nt'") is not None


def test_a_pylock_is_rebuilt(farm, published, allwheel, tmp_path):
    index, files = published

    def listed(file):
        return (
            f'{{ url = "{index.origin}/files/{file.name}", hashes = {{ sha256 = "{sha256_of(file)}"'
            " } }"
        )

    text = 'lock-version = "1.0"\ncreated-by = "test"\n'
    for name, (sdist, *wheels) in files.items():
        text += f'[[packages]]\nname = "{name}"\nversion = "1.0"\nsdist = {listed(sdist)}\n'
        text += f"wheels = [{', '.join(map(listed, wheels))}]\n"
    (tmp_path / "pylock.toml").write_text(text)
    status, out, err = allwheel("submit", "-r", "pylock.toml", *FLAGS, "--json")
    assert status == 0, out + err
    summary = json.loads(out)
    assert [each["result"] for each in summary["packages"]] == [
        "built",
        "built",
        "built",
        "skipped",
    ]
    assert_installs_ours("uv", summary["copy"], tmp_path / "uv")


@pytest.mark.full
def test_a_loss_blocks_publishing_until_it_is_accepted(farm, index, allwheel, tmp_path):
    index.add_sdist("lossy")
    index.add_built_wheel("lossy", files={"lossy.libs/libwebp-0123abcd.so.7": ""})
    (tmp_path / "requirements.txt").write_text("lossy\n")
    status, out, err = allwheel("submit", "-r", "requirements.txt", *FLAGS)
    assert status == 0, out + err
    assert "0 built, 1 kept as published" in out
    assert "--accept missing-file:libwebp.so" in out
    assert (tmp_path / "requirements.allwheel.txt").read_text().splitlines()[1:] == [
        "lossy",
        "# allwheel-wheels:",
    ]
    assert farm.http.get("/simple/lossy/").status_code == 404

    (tmp_path / "packages.toml").write_text("[Lossy]\naccept-loss = ['libwebp*']")
    status, out, err = allwheel(
        "submit", "-r", "requirements.txt", *FLAGS, "--package-options", "packages.toml"
    )
    assert status == 0, out + err
    assert "Accepted by the user (missing-file)" in out
    assert "lossy==1.0" in (tmp_path / "requirements.allwheel.txt").read_text()

    status, out, err = allwheel("submit", "lossy", *FLAGS, "--accept-loss", "libwebp*", "--json")
    assert json.loads(out)["state"] == "succeeded"
    yanked = json.loads(out)["wheels"][0]["filename"]
    farm.client.yank(yanked)
    assert (
        allwheel("submit", "-r", "requirements.txt", *FLAGS, "--package-options", "packages.toml")[
            0
        ]
        == 0
    )
    copy = (tmp_path / "requirements.allwheel.txt").read_text()
    assert "lossy-1.0-" in copy
    assert yanked not in copy


def test_c_files_that_are_not_built_make_a_skip(farm, index, allwheel, tmp_path):
    backend = """
        import zipfile
        def build_wheel(folder, *_):
            zipfile.ZipFile(folder + "/plain-1.0-py3-none-any.whl", "w").close()
            return "plain-1.0-py3-none-any.whl"
    """
    index.add_sdist("plain", make=partial(quick_project, files={"backend.py": backend}))
    (tmp_path / "requirements.txt").write_text("plain\n")
    status, out, err = allwheel("submit", "-r", "requirements.txt", *FLAGS)
    assert status == 0, out + err
    assert "pure Python, as its build showed" in out


def test_doctor_checks_the_farm_and_the_token(farm, allwheel, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    def service():
        return json.loads(allwheel("doctor", "--json")[1])["checks"][-1]

    assert service()["state"] == "ok"
    monkeypatch.setenv("ALLWHEEL_TOKEN", "mistaken")
    assert "ALLWHEEL_TOKEN" in service()["fix"]


@pytest.mark.parametrize("command", ["build", "submit"])
@pytest.mark.parametrize(
    "arguments", ["", ". -r file", ". --package-options file", ". --keep-published"]
)
def test_a_command_takes_a_source_or_a_file(allwheel, tmp_path, command, arguments):
    (tmp_path / "file").touch()
    status, _, err = allwheel(command, *arguments.split())
    assert status == 2
    assert "either SOURCE or -r FILE" in err
