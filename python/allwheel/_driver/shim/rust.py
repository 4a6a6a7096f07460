"""Stands in front of rustc, as cargo's RUSTC_WRAPPER."""

from __future__ import annotations

import os

from .machine_flags import cancelling, level_asked_for, reconcile_rust
from .profiles import rust_profile_flags
from .rewrite import Rewrite
from .running import Attempts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LENIENT = "--cap-lints=warn"


def run_rustc(config: dict[str, Any], given: list[str]) -> int:
    compiler, arguments = given[0], _one_word_each(given[1:])
    values = dict(
        argument.partition("=")[::2] for argument in arguments if argument.startswith("--")
    )
    target = values.get("--target", config["arch"])
    if "--crate-name" not in values or not os.path.basename(target).startswith(config["arch"]):
        os.execvp(compiler, given)

    rewrite = Rewrite(config, compiler)
    flags = config["rust_flags"]
    kept = [
        new
        for old in arguments
        for new in rewrite.apply(old, *reconcile_rust(old, flags, rewrite.rust_features))
    ]
    machine = [flag for flag in [*flags, *kept] if flag.startswith("-Ctarget-")]
    rewrite.cancelling = cancelling(machine, flags, flags[:1], rewrite.rust_features)
    own = rewrite.meant([flag for flag in arguments if flag.startswith("-Ctarget-")])
    rewrite.asks_for = level_asked_for(own, flags[:1], config["signs"], rewrite.rust_features)
    kept += [f"--remap-path-prefix={old}={new}" for old, new in config["prefixes"]]
    kept += rewrite.add("-Cdebuginfo=2", "-Cstrip=none") if config["debug_symbols"] else []
    crate = values["--crate-name"] or arguments[arguments.index("--crate-name") + 1]
    profile = rust_profile_flags(rewrite, crate)
    ours = [*rewrite.add(*flags), *kept, *profile]

    sources = [
        argument
        for argument in arguments
        if argument.endswith(".rs") and not argument.startswith("-")
    ]
    attempts = Attempts(rewrite, ["-"] if "-" in arguments else sources, [])
    attempts.take_slot()

    def command(name: str, words: list[str]) -> list[str]:
        if not any(word.startswith("@") for word in given):
            return [compiler, *words]
        with open(f"{attempts.scratch}.{name}", "wb") as file:
            file.write(os.fsencode("\n".join(words)))
        return [compiler, f"@{file.name}"]

    # Cargo caps the lints of dependencies, and starts on the next crate as soon as rustc says so.
    can_deny = "--cap-lints" not in values
    outcome = attempts.run(command("ours", ours), held_back=can_deny)
    if outcome.status and can_deny:
        plain = command("plain", [word for word in arguments if word not in config["drop_flags"]])
        outcome, remedy = attempts.overcome(outcome, plain, [command("lenient", [*ours, _LENIENT])])
        rewrite.add(*([] if remedy is None else [_LENIENT]))
    if sources:
        rewrite.record(outcome.status, sources, profiled=bool(profile))
    return outcome.show()


def _one_word_each(given: list[str]) -> list[str]:
    """Joins the options that the shim reads to their values. In rustc's response files, a line is an argument."""
    joined = {"-C": "-C", "--codegen": "-C", "--target": "--target="}
    arguments: list[str] = []
    for word in given:
        lines = [word]
        if word.startswith("@") and os.path.isfile(word[1:]):
            with open(word[1:], "rb") as file:
                lines = list(map(os.fsdecode, file.read().splitlines()))
        for line in lines:
            if arguments and arguments[-1] in joined:
                arguments[-1] = joined[arguments[-1]] + line
            else:
                arguments.append(f"-C{line[10:]}" if line.startswith("--codegen=") else line)
    return arguments
