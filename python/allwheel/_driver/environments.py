"""Environment variables and virtual environments, for the build and for the tests."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import pip_variables
from .commands import Variables, must_run, output_of, run
from .output import StageError, Step
from .protocol import PRIVATE_CONSTRAINTS, Workspace, failure_of, listed, name_of

SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)
_INDEX_ADVICE = (
    " Check the requirements, and the builder's ALLWHEEL_INDEX_URL, ALLWHEEL_CA_BUNDLE and"
    " constraints."
)


def base_variables(workspace: Workspace) -> dict[str, str]:
    """What every command in the runner starts with, before the project's own variables."""
    # The outer build, whose backend the driver is, must not show through.
    outer = ("_PYPROJECT_HOOKS", "PEP517_", "PYTHON", "VIRTUAL_ENV")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
    variables.update(
        workspace.variables,
        CIBUILDWHEEL="1",
        CIBUILDWHEEL_BUILD_IDENTIFIER=workspace.identifier,
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        PIP_ROOT_USER_ACTION="ignore",
        UV_NO_CONFIG="1",
        UV_NO_PROGRESS="1",
        UV_PYTHON_DOWNLOADS="never",
        # The work folder may lie inside somebody's repository, whose tags are not the project's.
        GIT_CEILING_DIRECTORIES=workspace.root,
    )
    if workspace.cache_downloads:
        variables.update(UV_CACHE_DIR=f"{workspace.cache_folder}/uv", UV_LINK_MODE="copy")
    if (constraints := workspace.toolbox / "constraints.txt").exists():
        names = ("PIP_CONSTRAINT", "UV_CONSTRAINT", "UV_BUILD_CONSTRAINT")
        variables.update(dict.fromkeys(names, str(constraints)))
    if (private := workspace.toolbox / PRIVATE_CONSTRAINTS).exists():
        variables = pip_variables.with_constraints(variables, private)
    if workspace.pins:
        pins = workspace.toolbox / "pins.txt"
        if not pins.exists():
            pins.write_text("\n".join(workspace.pins), encoding="utf-8")
        variables = pip_variables.with_constraints(variables, pins)
    if (workspace.toolbox / "operator-ca.pem").exists():
        bundle = workspace.toolbox / "ca.pem"
        if not bundle.exists():
            _write_bundle(workspace, bundle)
        variables.update(dict.fromkeys(_BUNDLE_VARIABLES, str(bundle)))
    return variables


def _write_bundle(workspace: Workspace, joined: Path, *more: Path) -> str:
    """Joins all authorities, since a bundle replaces the system's and these are meant to add."""
    parts = [*more, workspace.toolbox / "operator-ca.pem", *map(Path, SYSTEM_BUNDLES)]
    joined.write_bytes(b"\n".join(part.read_bytes() for part in parts if part.is_file()))
    return str(joined)


def free_own_name(workspace: Workspace, wheel: Path) -> None:
    """Unbinds the project's own name, which may not have been known before its build."""
    if (private := workspace.toolbox / PRIVATE_CONSTRAINTS).exists():
        own, lines = name_of(wheel.name.partition("-")[0]), private.read_text().splitlines()
        private.write_text("\n".join(line for line in lines if name_of(line) != own))


def first_on_path(folder: Path, variables: Variables) -> dict[str, str]:
    return {**variables, "PATH": f"{folder}{os.pathsep}{variables.get('PATH', os.defpath)}"}


def with_project_variables(
    step: Step, workspace: Workspace, variables: Variables, project: Path
) -> dict[str, str]:
    """Applies the `environment` option."""
    if not workspace.environment:
        return dict(variables)
    script = f"set -ae\n{workspace.expand(workspace.environment, project)}\nexec /usr/bin/env -0"
    with tempfile.TemporaryFile() as listing:
        done = run(step, script, variables, project, stdout=listing)
        listing.seek(0)
        entries = os.fsdecode(listing.read()).split("\0")
    if done.status:
        complaint = done.tail.rpartition("\n")[2]
        cause = (
            f"the environment option {done.ending} ({complaint}). It takes NAME=VALUE pairs, with"
            " quotes around spaces, and each $(command) must succeed."
        )
        raise StageError(step, cause, done.tail, code=failure_of("environment"))
    pairs = (entry.partition("=") for entry in entries if entry)
    applied = {
        name: value for name, _, value in pairs if name not in ("PWD", "OLDPWD", "_", "SHLVL")
    }
    return pip_variables.with_builders_kept(variables, applied)


def find_tool(workspace: Workspace, name: str) -> str | None:
    """A program of the toolbox, or else of the runner."""
    return shutil.which(name, path=first_on_path(workspace.toolbox / "tools", os.environ)["PATH"])


class Venv:
    """A virtual environment of the target Python."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.workspace = workspace
        self.folder = folder
        self.python = folder / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python*/site-packages"))

    def activated(self, variables: Variables) -> dict[str, str]:
        return {**first_on_path(self.folder / "bin", variables), "VIRTUAL_ENV": str(self.folder)}

    def create(self, step: Step, *, with_pip: bool) -> None:
        command = [self.uv(step), "venv", "-q", "--no-project", "--python", sys.executable]
        command += [str(self.folder), *(["--seed"] if with_pip else [])]
        variables, folder = base_variables(self.workspace), self.workspace.toolbox
        must_run(step, "making an environment", command, variables, folder, _INDEX_ADVICE)

    def install(
        self,
        step: Step,
        what: str,
        arguments: Sequence[str],
        variables: Variables,
        *,
        for_build: bool = False,
        seconds: float | None = None,
    ) -> None:
        """Runs `uv pip install`, as pip would under `variables`. `what` is for messages."""
        if not arguments:
            return
        workspace, advice = self.workspace, _INDEX_ADVICE
        pip = pip_variables.set_by_project(base_variables(workspace), variables, workspace.project)
        if pip:
            advice += (
                f" The environment option sets {', '.join(pip)}: if that is the cause, give the"
                " option without it."
            )
        if "PIP_CERT" in pip:
            own = workspace.project / pip["PIP_CERT"]
            pip["PIP_CERT"] = _write_bundle(workspace, self.folder / "ca.pem", own)
        command = [self.uv(step), "pip", "install", "--python", str(self.python)]
        command += [*pip_variables.uv_flags(pip, arguments), *arguments]
        if for_build:
            # A pin wins over tools-date.
            command += [
                f"--exclude-newer-package={name}=false"
                for name in sorted(set(map(name_of, workspace.pins)))
            ]
        variables = pip_variables.uv_variables(pip, variables, for_build=for_build)
        try:
            must_run(
                step, f"installing {what}", command, variables, workspace.project, advice, seconds
            )
        except StageError as error:
            reasons = " ".join(error.log_tail.partition("No solution found")[2].split())
            pins = (pin.partition(";")[0].strip() for pin in workspace.pins)
            if blamed := [
                pin for pin in pins if re.search(rf"(?<![\w.-]){re.escape(pin)}(?!\w)", reasons)
            ]:
                error.cause = (
                    f"{what} cannot be installed with the pin {listed(blamed)}:"
                    f" {reasons[reasons.find('Because') :]} Change the lock, or give this package"
                    " another version in the option pins."
                )
            raise

    def installed(self) -> list[str]:
        """Each package, as NAME==VERSION."""
        names = (
            folder.stem.replace("-", "==", 1) for folder in self.site_packages.glob("*.dist-info")
        )
        return sorted(names, key=str.lower)

    def trim_downloads(self, step: Step) -> None:
        """Empties the project's download cache if it has outgrown its limit."""
        if self.workspace.cache_downloads:
            variables = base_variables(self.workspace)
            size = output_of(["du", "-sb", variables["UV_CACHE_DIR"]], variables).partition("\t")[0]
            if int(size or 0) > self.workspace.cache_limit:
                output_of([self.uv(step), "cache", "clean"], variables)

    def uv(self, step: Step) -> str:
        """The path of uv, which is installed if the runner has none."""
        if not find_tool(self.workspace, "uv"):
            target = self.workspace.toolbox / "uv"
            command = [sys.executable, "-m", "pip", "install", "-q", "--target", str(target), "uv"]
            variables = base_variables(replace(self.workspace, pins=[]))
            must_run(
                step, "installing uv", command, variables, self.workspace.toolbox, _INDEX_ADVICE
            )
            (self.workspace.toolbox / "tools" / "uv").symlink_to(target / "bin" / "uv")
        return str(find_tool(self.workspace, "uv"))
