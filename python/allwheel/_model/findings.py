"""The table of findings, and the verdict that follows from those of a wheel."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from allwheel._driver.protocol import Finding

Effect = Literal["refuse", "hold", "note"]
Acceptor = Literal["user", "recipe"]

REFUSING = {
    "missing-file": "The wheel lacks a file of the published one, or of must-contain.",
    "file-differs": (
        "A file has other contents than in the published wheel, or than on another level."
    ),
    "metadata-differs": "The requirements or entry points are not the published wheel's.",
    "tag-differs": "The wheel does not serve the Pythons that the published one serves.",
    "library-differs": (
        "A binary uses a library that the published one does not, or the other way round."
    ),
    "library-version": "A library has another version than the published wheel's.",
    "symbol-lost": (
        "A binary lacks a symbol that the published one exports or takes from a library."
    ),
    "symbol-gained": "A binary takes a symbol from a library, and the published one does not.",
    "name-differs": "A module has other Python names than the published one.",
    "constant-differs": "A module's constant has another value than in the published one.",
    "device-code-lost": "The published wheel has CUDA device code that this one lacks.",
    "public-layout": "The wheel offers other code a data layout that can follow the CPU level.",
    "module-lost": (
        "A built module was left out of the source, and the build did not make it again."
    ),
    "unguarded-instructions": (
        "A binary holds instructions above its level, and nothing checks the CPU."
    ),
    "flush-to-zero": "An import turns on flush-to-zero, and with the reference it does not.",
    "import-fails": "A module cannot be imported, and with the reference it can.",
    "test-fails": "A test that passes on the reference keeps failing, hanging or crashing here.",
    "test-skips": "A test that passes on the reference keeps skipping here.",
    "crash-at-exit": "Python ends badly after the tests, and with the reference it does not.",
    "results-differ": "compare-command prints other results than on the published wheel.",
}
HOLDING = {
    "no-tests": "No tests ran.",
    "test-unconfirmed": (
        "A test that passes on the reference failed or ran out of time here, and was not repeated."
    ),
    "step-left-out": "The project's before-all or before-build did not run.",
    "setting-not-followed": (
        "In a release, a cibuildwheel setting that could change the wheel was not followed."
    ),
    "slower": "The wheel, or one of its levels, was measured slower than the published one.",
    "older-compiler": "The compiler is older than the published wheel's, and nothing was timed.",
    "reference-unusable": (
        "The published wheel could not be read, installed or sent, so nothing was compared with it."
    ),
    "names-unknown": (
        "A published module cannot be imported here, so its names and constants were not compared."
    ),
    "unproven-instructions": (
        "A binary holds instructions above its level, and no run showed that they are guarded."
    ),
    "no-cpu-check": (
        "The wheel starts above the baseline, "
        "and a binary has no forwarder to say so on an older CPU."
    ),
    "guessed-version": "The project asks git for its version, and git could not tell.",
    "prebuilt-module": "The source has a built module, and the wheel has a file of that name.",
    "no-gpu-driver": "The tests had a stand-in for NVIDIA's driver.",
}
NOTING = {
    "kept-baseline": "A binary is shipped at the lowest level only.",
    "same-code": "Every level compiled to the same code, so the wheel is an ordinary one.",
    "slower-level": "A named level is shipped although it was measured slower than the one below.",
    "levels-differ": "A file that no binary depends on differs between levels.",
    "unseen-binary": "The compiler shim did not see some code being built, so it has no levels.",
    "optimisation-restored": "Code that the project compiles with no -O got Python's own flags.",
    "unoptimised": "Code that the project compiles with no -O could not be given any.",
    "level-cancelled": "A flag of the project turns off what a level adds.",
    "build-path": "A file names a folder of the build.",
    "guarded-instructions": (
        "A binary holds instructions above its level, with some evidence that they are guarded."
    ),
    "as-the-reference": (
        "A module fails to import or flushes subnormal numbers, as it does with the reference."
    ),
    "test-set-aside": "Tests do not count, since they fail on the reference or only by chance.",
    "tests-replaced": (
        "The project's own test set-up cannot pass on the published wheel, "
        "so tests were found instead."
    ),
    "test-requirement-missing": "The tests went without a requirement that could not be installed.",
    "needs-gpu-driver": "A binary loads only where NVIDIA's driver is installed.",
    "undated-tools": "The build requirements are today's, and not those of the release's day.",
    "newer-libc": "The wheel needs a newer glibc than the published one.",
    "not-timed": "A timing could not be made as it was asked for.",
    "not-tuned": "tune or pgo did less than was asked for.",
    "unused-pattern": "A pattern of keep-baseline matches no binary.",
    "large-wheel": "The wheel is near the size that PyPI allows.",
}
EFFECTS: dict[str, Effect] = {
    **dict.fromkeys(REFUSING, "refuse"),
    **dict.fromkeys(HOLDING, "hold"),
    **dict.fromkeys(NOTING, "note"),
}


@dataclass(frozen=True)
class Weighed:
    """A finding with its effect. Reports store it, so a new field needs a default."""

    code: str
    subject: str
    message: str
    effect: Effect
    accepted_by: Acceptor | None = None

    @property
    def stands(self) -> bool:
        """Whether it counts against the wheel."""
        return self.effect != "note" and not self.accepted_by

    def __str__(self) -> str:
        if self.accepted_by:
            return f"Accepted by the {self.accepted_by} ({self.code}): {self.message}"
        if self.stands:
            flag = Finding(self.code, self.subject, self.message).accept_flag
            return f"{self.message} To let that pass: {flag}"
        return f"Note: {self.message}"


def weigh(findings: Iterable[Finding], acceptances: Mapping[str, Acceptor]) -> list[Weighed]:
    """Gives each finding its effect. `acceptances` has each item of `accept`, and its owner."""
    weighed = []
    for finding in dict.fromkeys(findings):
        effect = "note" if finding.is_mended else EFFECTS[finding.code]
        acceptors = (who for item, who in acceptances.items() if finding.matches(item))
        acceptor = None if effect == "note" else next(acceptors, None)
        weighed.append(Weighed(finding.code, finding.subject, finding.message, effect, acceptor))
    return weighed


def verdict_of(findings: Iterable[Weighed]) -> Literal["fit", "held", "refused"]:
    effects = {each.effect for each in findings if each.stands}
    return "refused" if "refuse" in effects else "held" if effects else "fit"
