"""Imports a level's modules, and compares what goes wrong with the reference."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..output import StageError, Step, levels_advice, report
from ..protocol import Finding, listed
from .reference import Reference
from .wheel import WheelUnderTest


@dataclass(frozen=True)
class ImportCheck:
    """The first native run of each level. Levels must come lowest first."""

    wheel: WheelUnderTest
    reference: Reference
    imported: dict[str, str] = field(default_factory=dict)
    """The modules that have been imported so far, each with the last level that did."""

    def run(self, step: Step, level: str) -> None:
        wheel, reference = self.wheel, self.reference
        command = wheel.probe_command("importer.py", **wheel.imports(level))
        done = wheel.run(step, command, wheel.traced(level))
        result = wheel.probe_result()
        if not result or (done.status and not result["errors"]):
            cause = f"Python {done.ending} while it imported the wheel's modules."
            raise StageError(step, cause, done.tail)
        errors = wheel.import_errors[level] = result["errors"]
        flushing = self._flushing(step, level, result["flush_suspects"])
        imported, flushed = self._on_reference(step, level) if errors or flushing else ([], [])

        importable = self.imported | dict.fromkeys(imported, str(reference))
        findings = []
        for name, error in errors.items():
            if place := importable.get(name):
                message = f"{name} cannot be imported on {level}, though it can on {place}: {error}"
                findings.append(Finding("import-fails", name, message))
        if gained := [name for name in flushing if name not in flushed]:
            message = f"{_flush_message(gained)} That does not happen with {reference}."
            findings.append(Finding("flush-to-zero", "", message))
        elif flushing:
            report(Finding("as-the-reference", "flush-to-zero", _flush_message(flushing)))
        wheel.refuse(step, findings, done.tail)

        # With tests to vouch for the wheel, a module may need a set-up that a bare import lacks.
        is_vouched_for = wheel.plan.test_command or reference.kind == "published"
        for name in sorted(errors.keys() - importable.keys()):
            if not is_vouched_for and name not in result["missing"]:
                raise StageError(step, f"{name} cannot be imported: {errors[name]}", done.tail)
            message = f"{name} could not be imported by itself ({errors[name]})."
            report(Finding("as-the-reference", name, message))
        self.imported.update(dict.fromkeys(result["imported"], level))
        if reference.kind != "published":
            self._require_lower_levels_import(level, result["imported"])
        if not wheel.plan.test_command:
            wheel.require_loaded(step, level, "the import")

    def _on_reference(self, step: Step, level: str) -> tuple[list[str], list[str]]:
        """The level's modules that the reference imports, and its binaries that flush to zero."""
        wheel = self.wheel
        with self.reference.installed(step):
            command = wheel.probe_command("importer.py", **wheel.imports(level))
            wheel.run(step, f"exec >/dev/null 2>&1\n{command}", wheel.forced(wheel.lowest))
            result = wheel.probe_result()
            if not result:
                return [], []
            # Only our own wheel has variants.
            lowest = wheel.lowest if self.reference.kind == "lowest level" else ""
            return result["imported"], self._flushing(step, lowest, result["flush_suspects"])

    def _flushing(self, step: Step, level: str, suspects: list[str]) -> list[str]:
        """Which of these loaded files are the wheel's and turn on flush-to-zero."""
        wheel = self.wheel
        own = wheel.own_files(suspects)
        files = {
            each.path: file
            for each in wheel.binaries
            if (file := each.variants.get(level, each.path)) in own
        }
        if not files:
            return []
        modules = [
            each.path for each in wheel.binaries if each.kind == "module" and each.path in files
        ]
        command = wheel.probe_command("flushing.py", files=files, modules=modules)
        wheel.run(step, command, wheel.forced(level))
        culprits = wheel.probe_result()
        return ["one of the wheel's modules"] if culprits is None else culprits

    def _require_lower_levels_import(self, level: str, imported: list[str]) -> None:
        """Fails the job for a module that this level imports and a lower one did not."""
        levels = [each.name for each in self.wheel.plan.levels]
        for failing, errors in self.wheel.import_errors.items():
            for name in sorted(errors.keys() & imported):
                raise StageError(
                    Step("verify", failing),
                    f"{name} cannot be imported, though it can on {level}: {errors[name]}\n"
                    f"To ship it for {level} and up only, "
                    f"set {levels_advice(levels[levels.index(level) :])}.",
                )


def _flush_message(culprits: list[str]) -> str:
    return (
        f"Importing {listed(culprits)} makes the whole process flush subnormal numbers to zero, "
        "as -ffast-math does at link time. To prevent that, put the flag in drop-flags."
    )
