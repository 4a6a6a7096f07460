"""Stands in front of rustc, as cargo's RUSTC_WRAPPER."""

from __future__ import annotations

import os

from .files import read, write
from .machine_flags import reconcile_rust
from .profiles import rust_profile_flags
from .rewrite import Rewrite
from .running import Invocation, take_slot
from .settings import settings

_LENIENT = "--cap-lints=warn"


def run_rustc(given: list[str]) -> int:
    """Runs cargo's command with the level's flags, and returns its status."""
    compiler, arguments = given[0], _one_word_each(given[1:])
    values = dict(
        argument.partition("=")[::2] for argument in arguments if argument.startswith("--")
    )
    target = values.get("--target", settings.arch)
    if "--crate-name" not in values or not os.path.basename(target).startswith(settings.arch):
        os.execvp(compiler, given)

    rewrite = Rewrite(compiler)
    flags = settings.rust_flags
    kept = [
        new
        for old in arguments
        for new in rewrite.apply(old, *reconcile_rust(old, flags, rewrite.rust_features))
    ]
    machine = [flag for flag in [*flags, *kept] if flag.startswith("-Ctarget-")]
    own = [flag for flag in arguments if flag.startswith("-Ctarget-")]
    rewrite.weigh(machine, own, flags, flags[:1], rewrite.rust_features)
    kept += [f"--remap-path-prefix={old}={new}" for old, new in settings.prefixes]
    kept += rewrite.add("-Cdebuginfo=2", "-Cstrip=none") if settings.debug_symbols else []
    crate = values["--crate-name"] or arguments[arguments.index("--crate-name") + 1]
    profile = rust_profile_flags(rewrite, crate)
    ours = [*rewrite.add(*flags), *kept, *profile]

    sources = [
        argument
        for argument in arguments
        if argument.endswith(".rs") and not argument.startswith("-")
    ]
    invocation = Invocation(rewrite, ["-"] if "-" in arguments else sources, [])
    take_slot()

    def command(name: str, words: list[str]) -> list[str]:
        if not any(word.startswith("@") for word in given):
            return [compiler, *words]
        file = f"{invocation.scratch}.{name}"
        write(file, os.fsencode("\n".join(words)))
        return [compiler, f"@{file}"]

    # Cargo caps the lints of dependencies, and starts on the next crate as soon as rustc says so.
    can_deny = "--cap-lints" not in values
    done = invocation.run(command("ours", ours), held_back=can_deny)
    if done.status and can_deny:
        plain = command("plain", [word for word in arguments if word not in settings.drop_flags])
        done, remedy = invocation.overcome(done, plain, [command("lenient", [*ours, _LENIENT])])
        rewrite.add(*([] if remedy is None else [_LENIENT]))
    if sources:
        rewrite.record(done.status, sources, profiled=bool(profile))
    return done.show()


def _one_word_each(given: list[str]) -> list[str]:
    """Joins the options that the shim reads to their values, and expands response files."""
    joined = {"-C": "-C", "--codegen": "-C", "--target": "--target="}
    arguments: list[str] = []
    for word in given:
        lines = [word]
        if word.startswith("@") and os.path.isfile(word[1:]):
            lines = list(map(os.fsdecode, read(word[1:]).splitlines()))
        for line in lines:
            if arguments and arguments[-1] in joined:
                arguments[-1] = joined[arguments[-1]] + line
            else:
                arguments.append(f"-C{line[10:]}" if line.startswith("--codegen=") else line)
    return arguments
