"""What the stack would take from registries: Debian's packages, Python's, and stand-ins for its
images.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml
from packaging.utils import parse_wheel_filename

from support.needs import need
from support.package_index import PackageIndex
from support.stack_engine import INDEX_ADDRESS

ROOT = Path(__file__).parents[2]
BUILD_IMAGE = "localhost/allwheel-standin:latest"
_KEPT = ROOT / "build/stack"
_STAND_INS = ROOT / "tests/stack/images"
_DEBIANS_PYTHON = "3.13"


def text_at(commit, path):
    return subprocess.check_output(["git", "show", f"{commit}:{path}"], cwd=ROOT, text=True)


def _kept(name, recipe, make):
    """A folder that `make` fills once for each recipe."""
    folder = _KEPT / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not folder.exists():
        for outdated in _KEPT.glob(f"{name}-*"):
            shutil.rmtree(outdated)
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(folder)
    return folder


def add_python_packages(index, commits):
    """What each commit's Dockerfile installs, and two versions of `marker`."""
    requirements = set()
    for commit in commits:
        toml = tomllib.loads(text_at(commit, "pyproject.toml"))
        requirements.update(toml["build-system"]["requires"], toml["project"]["dependencies"])
        requirements.update(toml["project"]["optional-dependencies"]["farm"])
    wanted, constraints = "\n".join(sorted(requirements)), ROOT / "constraints.txt"

    def download(folder):
        target = ["--quiet", f"--python-version={_DEBIANS_PYTHON}", "--only-binary=:all:"]
        resolve = [
            need("uv"),
            "pip",
            "compile",
            *target,
            f"--constraints={constraints}",
            "-o",
            folder / "pins",
            "-",
        ]
        subprocess.run(resolve, input=wanted, text=True, check=True)
        pip = [sys.executable, "-m", "pip", "download", *target, "--no-deps", "--requirement=pins"]
        subprocess.run(pip, cwd=folder, check=True)

    wheels = list(_kept("wheels", (wanted, constraints.read_text()), download).glob("*.whl"))
    own = PackageIndex(index / "own")
    wheels += [own.add_wheel("marker", version, tag="py3-none-any") for version in ("1.0", "2.0")]
    for wheel in wheels:
        page = index / "simple" / parse_wheel_filename(wheel.name)[0]
        page.mkdir(parents=True, exist_ok=True)
        (page / wheel.name).symlink_to(wheel)


def add_debian(engine, index, commits):
    """Its packages go to the index. The stand-ins take the names that the last commit asks for."""
    dockerfiles = [text_at(commit, "docker/Dockerfile") for commit in commits]
    lines = re.findall(
        r"--no-install-recommends (.*?)\\?\n",
        "".join([*dockerfiles, (_STAND_INS / "Dockerfile").read_text()]),
    )
    script, packages = ROOT / "tests/stack/make-debian.sh", sorted(set(" ".join(lines).split()))
    need("mmdebstrap")
    debian = _kept(
        "debian",
        (script.read_text(), packages),
        lambda folder: subprocess.run([script, folder, *packages], check=True),
    )
    (index / "debian").symlink_to(debian / "debian")

    services = yaml.safe_load(text_at(commits[-1], "docker-compose.yml"))["services"]
    names = {"debian": re.search(r"ARG BASE=(.*)", dockerfiles[-1])[1]}
    names |= {server: services[server]["image"] for server in ("redis", "postgres")}
    engine.run("docker", "import", debian / "base.tar", "allwheel-stack-root")
    for stage, name in names.items():
        engine.run(
            "docker",
            "build",
            f"--build-arg=INDEX={INDEX_ADDRESS}",
            f"--target={stage}",
            f"--tag={name}",
            _STAND_INS,
        )


def add_build_image(engine, python):
    """With only the two Pythons that a build needs."""
    variables = {
        **os.environ,
        "ENGINE": "docker",
        "DOCKER_HOST": engine.host,
        "PYTHONS": f"3.9 {python}",
    }
    subprocess.run([ROOT / "docker/make-standin-image.sh", BUILD_IMAGE], env=variables, check=True)
