"""Real pip, uv and twine against the index."""

import functools
import html
import http.server
import platform
import re
import shlex
import sys
import tarfile
import threading
import venv
from contextlib import closing

import pytest

from support.farm import QUICK
from support.farm_projects import quick_project
from support.farm_rig import Rig, played_wheel
from support.installers import INSTALLERS, PIP, UV, run

ARCH = platform.machine()
PYTHON = f"3.{sys.version_info.minor}"


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path / "data", pythons=(PYTHON,))) as rig:
        yield rig


@pytest.fixture
def install(tmp_path_factory):
    def install(installer, *arguments, refused=False):
        """Where the installed wheel says it is from, or the complaint of an installer that must be
        refused.
        """
        folder = tmp_path_factory.mktemp("site")
        done = run([*INSTALLERS[installer], "--target", folder / "site", *arguments], folder)
        assert bool(done.returncode) == refused, done.stdout + done.stderr
        return (
            done.stdout + done.stderr
            if refused
            else (folder / "site/origin.txt").read_text().rpartition(" ")[0]
        )

    return install


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_yanked_file_is_skipped_unless_pinned(rig, install, installer):
    rig.publish(version="1.0", arch=ARCH)
    newest = rig.publish(version="2.0", arch=ARCH)
    index = ["--index-url", f"{rig.url}/simple/"]
    assert install(installer, *index, "Tiny") == "farm tiny-2.0"
    rig.http.put(f"/api/v1/wheels/{newest['filename']}/yank", json={"reason": "wrong results"})
    assert install(installer, *index, "tiny") == "farm tiny-1.0"
    assert install(installer, *index, "tiny==2.0") == "farm tiny-2.0"


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_private_index_needs_a_token_and_a_rebuild_wins(rig, install, installer):
    rig.publish(arch=ARCH)
    rig.publish(
        arch=ARCH,
        content=played_wheel(
            "tiny-1.0", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0", "rebuilt"
        ),
    )
    rig.configure(private=True)
    with_token = rig.url.replace("//", f"//__token__:{rig.new_token('read')}@")
    assert install(installer, "--index-url", f"{with_token}/simple/", "tiny") == "rebuilt tiny-1.0"
    # pip names the status only when it is very verbose.
    verbose = ["-vv"] if installer == "pip" else []
    complaint = install(
        installer, *verbose, "--index-url", f"{rig.url}/simple/", "tiny", refused=True
    )
    assert re.search(r"401\s+(Client Error: )?Unauthorized", complaint), complaint
    assert "tiny-1.0" not in complaint


@pytest.fixture
def public_index(tmp_path):
    """It has the same version as the farm, with a newer manylinux tag, and for macOS."""
    folder = tmp_path / "public/tiny"
    folder.mkdir(parents=True)
    for tag in (f"manylinux_2_28_{ARCH}", "macosx_11_0_arm64"):
        content = played_wheel(
            "tiny-1.0", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0", "public"
        )
        python = f"cp{PYTHON.replace('.', '')}"
        (folder / f"tiny-1.0-{python}-{python}-{tag}.whl").write_bytes(content)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_documented_pip_settings_make_our_wheel_win(rig, install, public_index, tmp_path):
    wheel = rig.publish(arch=ARCH, platform="manylinux_2_17")
    both = ["--index-url", public_index, "--extra-index-url", f"{rig.url}/simple/"]
    assert install("pip", *both, "tiny") == "public tiny-1.0"

    constraints = tmp_path / "constraints.txt"
    constraints.write_text(
        f'tiny @ {wheel["url"]} ; sys_platform == "linux" and python_version == "{PYTHON}"'
    )
    assert install("pip", "--index-url", public_index, "-c", constraints, "tiny") == "farm tiny-1.0"
    (tmp_path / "hashed.txt").write_text(f"tiny==1.0 --hash=sha256:{wheel['sha256']}")
    assert install("pip", *both, "-r", tmp_path / "hashed.txt") == "farm tiny-1.0"


def run_offered_line(rig, page, installer, public_index, folder):
    """In the environment `folder`/environment. Returns where its last wheel says it is from."""
    start = {"pip": "pip install", "uv": "uv pip install"}[installer]
    line = html.unescape(re.search(f"<code>({start} --.*?)</code>", rig.http.get(page).text)[1])
    programs = (
        f'pip() {{ {shlex.join(PIP)} --python environment "$@"; }}; uv() {{ {shlex.join(UV)}'
        ' "$@"; }'
    )
    variables = (
        f"PIP_INDEX_URL={public_index} UV_DEFAULT_INDEX={public_index} VIRTUAL_ENV=$PWD/environment"
    )
    done = run(["sh", "-c", f"{programs}; export {variables}; {line}"], folder)
    assert done.returncode == 0, done.stderr
    return (
        next(folder.glob("environment/lib/*/site-packages/origin.txt"))
        .read_text()
        .rpartition(" ")[0]
    )


@pytest.mark.parametrize("installer", INSTALLERS)
def test_the_offered_line_installs_that_wheel_over_the_same_version(
    rig, public_index, tmp_path, installer
):
    for origin in ("older", "newer"):
        content = played_wheel(
            "tiny-1.0", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0", origin
        )
        rig.publish(arch=ARCH, platform="manylinux_2_17", content=content)
    venv.create(tmp_path / "environment")
    published = run(
        [*UV, "pip", "install", "--python", "environment", "-i", public_index, "tiny"], tmp_path
    )
    assert published.returncode == 0, published.stderr
    assert (
        run_offered_line(rig, "/projects/tiny", installer, public_index, tmp_path)
        == "newer tiny-1.0"
    )
    assert run_offered_line(rig, "/builds/1", installer, public_index, tmp_path) == "older tiny-1.0"


@pytest.mark.parametrize("installer", INSTALLERS)
def test_the_offered_line_takes_dependencies_from_the_usual_index(
    rig, public_index, tmp_path, installer
):
    rig.publish(
        "needy",
        arch=ARCH,
        metadata="Metadata-Version: 2.1\nName: needy\nVersion: 1.0\nRequires-Dist: tiny",
    )
    venv.create(tmp_path / "environment")
    run_offered_line(rig, "/projects/needy", installer, public_index, tmp_path)
    installed = {path.name for path in tmp_path.glob("environment/lib/*/site-packages/*.dist-info")}
    assert installed == {"needy-1.0.dist-info", "tiny-1.0.dist-info"}


@pytest.mark.parametrize("tool", ["twine", "uv"])
def test_publishing_a_source_distribution_starts_a_build_and_a_wheel_is_refused(
    farm, tmp_path, tool
):
    name = f"by_{tool}"
    options = f"[tool.allwheel]\nlevels = {QUICK['levels']}\nemulated-tests = false"
    with tarfile.open(tmp_path / f"{name}-1.0.tar.gz", "w:gz") as sdist:
        sdist.add(quick_project(tmp_path / "project", name, toml=options), f"{name}-1.0")
    token = farm.new_token("upload", [name])
    twine = [sys.executable, "-m", "twine"]
    publish = {
        "twine": [
            *twine,
            "upload",
            "--verbose",
            "--repository-url",
            f"{farm.url}/legacy/",
            "--password",
            token,
        ],
        "uv": [*UV, "publish", "--publish-url", f"{farm.url}/legacy/", "--token", token],
    }[tool]
    if tool == "twine":
        publish += ["--username", "__token__"]

    done = run([*publish, f"{name}-1.0.tar.gz"], tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    wheel = farm.client.download(
        farm.wait(next(farm.client.builds(project=name))).wheels[0], tmp_path
    )
    assert run([*twine, "check", "--strict", wheel], tmp_path).returncode == 0
    refused = run([*publish, wheel], tmp_path)
    assert refused.returncode
    assert "ready-made wheel is refused" in " ".join((refused.stdout + refused.stderr).split())
