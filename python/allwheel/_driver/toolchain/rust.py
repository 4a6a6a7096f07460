"""Gives a Rust project a toolchain in the container, unless the image or the project did."""

from __future__ import annotations

import re
import shutil

from ..commands import Variables, output_of, run
from ..output import Step
from ..protocol import RustPlan, Workspace
from ..system_packages import install_system_packages

# With this CARGO_HOME, the programs land on every image's PATH, ahead of the distribution's.
_RUSTUP = """set -e
server=${RUSTUP_UPDATE_ROOT:-https://static.rust-lang.org/rustup}
address=$server/dist/$(uname -m)-unknown-linux-gnu/rustup-init
curl --fail --silent --show-error --location --connect-timeout 20 --output rustup-init "$address"
chmod +x rustup-init
export CARGO_HOME=/usr/local RUSTUP_INIT_SKIP_PATH_CHECK=yes
./rustup-init -y --no-modify-path --profile minimal
"""


def provide_rust(
    step: Step, workspace: Workspace, rust: RustPlan, variables: Variables
) -> list[str]:
    """Returns the system packages that it took. It never fails, since Rust may be optional."""
    if shutil.which("cargo", path=variables["PATH"]):
        return []
    # A site that is offline has a mirror of its distribution, but seldom one of rustup's server.
    packages = install_system_packages(step, workspace, [rust.package])
    if reason := _why_not_enough(rust, variables):
        step.say("note", f"Installing Rust with rustup, since {reason}.")
        if run(step, _RUSTUP, variables, workspace.work).status:
            advice = "For a mirror, set RUSTUP_UPDATE_ROOT and RUSTUP_DIST_SERVER in environment."
            step.say("note", f"rustup failed, and the build goes on without it. {advice}")
    return packages


def _why_not_enough(rust: RustPlan, variables: Variables) -> str:
    compiler = shutil.which("rustc", path=variables["PATH"])
    found = compiler and re.search(r"\d+\.\d+\.\d+", output_of([compiler, "--version"], variables))
    if not found:
        return "the image's distribution gave none"
    if [int(part) for part in found[0].split(".")] < rust.oldest:
        return (
            f"the project needs {'.'.join(map(str, rust.oldest))} and the image's distribution has"
            f" {found[0]}"
        )
    return "the project pins a toolchain" if rust.is_pinned else ""
