"""When rustup is called. A folder stands in for its server, and a script for its installer."""

import platform
from types import SimpleNamespace

import pytest

from allwheel._driver.output import Step
from allwheel._driver.protocol import RustPlan
from allwheel._driver.toolchain import rust
from allwheel._model.system_packages import system_package
from support.needs import need
from support.projects import write_files

INSTALLER = f"dist/{platform.machine()}-unknown-linux-gnu/rustup-init"


@pytest.mark.parametrize(
    ("programs", "oldest", "is_pinned", "is_called"),
    [
        ([], [], False, True),
        (["rustc"], [1, 95], False, True),
        (["rustc"], [1, 9], True, True),
        (["rustc"], [1, 88], False, False),
        (["rustc", "cargo"], [1, 95], True, False),
    ],
)
def test_rustup_is_for_what_the_distribution_cannot_give(
    tmp_path, monkeypatch, programs, oldest, is_pinned, is_called
):
    # Tests install nothing on this machine either.
    monkeypatch.setattr(rust, "install_system_packages", lambda *_: [])
    scripts = dict.fromkeys(programs, "#!/bin/sh\necho rustc 1.88.0")
    write_files(tmp_path, {INSTALLER: '#!/bin/sh\necho "$CARGO_HOME" > called', **scripts})
    for name in programs:
        (tmp_path / name).chmod(0o755)
    for name in ("curl", "chmod", "uname"):
        (tmp_path / name).symlink_to(need(name))
    plan = RustPlan(system_package("rust", required=False), oldest, is_pinned)
    variables = {"PATH": str(tmp_path), "RUSTUP_UPDATE_ROOT": tmp_path.as_uri()}
    rust.provide_rust(Step("prepare"), SimpleNamespace(work=tmp_path), plan, variables)
    assert [path.read_text() for path in tmp_path.glob("called")] == ["/usr/local\n"] * is_called
