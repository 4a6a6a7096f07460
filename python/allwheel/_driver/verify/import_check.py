"""Imports a level's modules, and compares what goes wrong with the reference."""

from __future__ import annotations

from ..output import StageError, Step, levels_advice, listed, report
from ..protocol import Finding, LevelPlan
from .verifier import Verifier


def check_imports(verifier: Verifier, step: Step, level: LevelPlan) -> None:
    command = verifier.subject.import_command(verifier.subject.imports(level.name))
    done = verifier.subject.run(
        step, command, verifier.subject.traced(verifier.variables, level.name)
    )
    result = verifier.subject.import_result()
    if not result or (done.status and not result["errors"]):
        raise StageError(
            step, f"Python {done.ending} while it imported the wheel's modules.", done.tail
        )
    errors = verifier.import_errors[level.name] = result["errors"]
    flushing = verifier.subject.flushing(
        step, level.name, result["flush_suspects"], verifier.variables
    )
    imported, flushed = _import_reference(verifier, step, level) if errors or flushing else ([], [])
    able = {**verifier.imported, **dict.fromkeys(imported, verifier.reference.name)}
    findings = [
        Finding(
            "import-fails",
            name,
            f"{name} cannot be imported on {level.name}, though it can on {can}: {error}",
        )
        for name, error in errors.items()
        if (can := able.get(name))
    ]
    if gained := [name for name in flushing if name not in flushed]:
        message = f"{_flushing(gained)} That does not happen with {verifier.reference.name}."
        findings.append(Finding("flush-to-zero", "", message))
    elif flushing:
        report(Finding("as-the-reference", "flush-to-zero", _flushing(flushing)))
    verifier.subject.refuse(step, findings, done.tail)
    for name in sorted(errors.keys() - able.keys()):
        # With tests to vouch for the wheel, a module may need a set-up that a bare import lacks.
        if not (
            verifier.plan.test_command
            or name in result["missing"]
            or verifier.reference.kind == "published"
        ):
            raise StageError(step, f"{name} cannot be imported: {errors[name]}", done.tail)
        report(
            Finding(
                "as-the-reference",
                name,
                f"{name} could not be imported by itself ({errors[name]}).",
            )
        )
    verifier.imported.update(dict.fromkeys(result["imported"], level.name))
    if verifier.reference.kind != "published":
        _require_lower_levels_import(verifier, level, result["imported"])
    if not verifier.plan.test_command:
        verifier.require_loaded(step, level, "the import")


def _import_reference(
    verifier: Verifier, step: Step, level: LevelPlan
) -> tuple[list[str], list[str]]:
    """Which of this level's modules the reference imports, and which of its binaries turn on flush-to-zero."""
    with verifier.reference.installed(step):
        command = verifier.subject.import_command(verifier.subject.imports(level.name))
        verifier.subject.run(step, f"exec >/dev/null 2>&1\n{command}", verifier.reference.variables)
        result = verifier.subject.import_result()
        if not result:
            return [], []
        # Only our own wheel has variants.
        lowest = verifier.plan.levels[0].name if verifier.reference.kind == "lowest level" else ""
        return result["imported"], verifier.subject.flushing(
            step, lowest, result["flush_suspects"], verifier.variables
        )


def _require_lower_levels_import(verifier: Verifier, level: LevelPlan, imported: list[str]) -> None:
    upwards = levels_advice(
        [each.name for each in verifier.plan.levels if each.index >= level.index]
    )
    for failing, errors in verifier.import_errors.items():
        for name in sorted(errors.keys() & set(imported)):
            cause = f"{name} cannot be imported, though it can on {level.name}: {errors[name]}"
            advice = f"To ship it for {level.name} and up only, set {upwards}."
            raise StageError(Step("verify", failing), f"{cause}\n{advice}")


def _flushing(culprits: list[str]) -> str:
    return (
        f"Importing {listed(culprits)} makes the whole process flush subnormal numbers to zero, as"
        " -ffast-math does at link time. To prevent that, put the flag in drop-flags."
    )
