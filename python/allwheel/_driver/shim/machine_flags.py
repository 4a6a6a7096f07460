"""Reconciles a project's machine flags with a level's.

No list of flags is kept: the compiler is asked which features each one turns on, so new flags and
CPUs just work.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # Which features the compiler may use under these flags. None if it rejects them.
    Probe = Callable[[list[str]], "frozenset[str] | None"]

Change = tuple[str, "str | None"]
"""What to do with a flag of the project: the action to record and the flag to pass, if any."""

KEPT = "kept above the level"
_CPU_FLAGS = ("-march=", "-mcpu=")
_CAN_CANCEL = ("-mno-", "-mgeneral-regs-only", *_CPU_FLAGS, "-Ctarget-feature=", "-Ctarget-cpu=")
_HARMLESS = (
    "-mtune=",
    "-mno-",
    "-m64",
    "-mllvm",
    "-mfpmath=",
    "-mprefer-",
    "-mcmodel=",
    "-mtls-",
    "-mbranch-",
)
_FEATURE_MACRO = (
    r"(?m)^#define (__ARM_FEATURE_\w+|__[A-Z0-9_]+__(?= 1$)|__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16)"
    r" (?!0$)"
)
_NO_FEATURE = r"^__(ILP32|LONG_DOUBLE|SEG_|SSE2?_MATH|FP_FAST|FLT|CET|SHSTK)|_DEFAULT$|UNALIGNED"


def features_in_macros(definitions: str) -> frozenset[str]:
    import re  # The shim seldom needs it.

    return frozenset(
        macro
        for macro in re.findall(_FEATURE_MACRO, definitions)
        if not re.search(_NO_FEATURE, macro)
    )


def reconcile(flag: str, level_flags: list[str], probe: Probe) -> Change:
    """What to do with one of the project's flags for GCC or Clang."""
    if flag.startswith(("-march=native", "-mcpu=native", "-mtune=native")):
        return "replaced", None
    if not flag.startswith("-m") or flag.startswith(_HARMLESS) or flag in level_flags[1:]:
        return "", flag
    if flag == level_flags[0]:
        return "", None
    allowed = probe(level_flags)
    if allowed is None:
        return "", flag
    if not flag.startswith(_CPU_FLAGS):
        return (KEPT if (probe([*level_flags, flag]) or allowed) - allowed else ""), flag

    wanted = probe([flag])
    if wanted is None:
        return "", flag
    if wanted <= allowed:
        return "raised", None
    # On Arm a later -march replaces the level's, so the project's +extensions are added to that.
    extended = "+".join([level_flags[0], *flag.split("+")[1:]])
    suffices = extended != level_flags[0] and wanted <= (probe([extended]) or allowed)
    return KEPT, extended if suffices else flag


def reconcile_rust(flag: str, level_flags: list[str], probe: Probe) -> Change:
    if flag == "-Ctarget-cpu=native":
        return "replaced", None
    if not flag.startswith(("-Ctarget-cpu=", "-Ctarget-feature=")):
        return "", flag
    allowed = probe(level_flags) or frozenset()
    added = (probe([*level_flags, flag]) or allowed) - allowed - {"crt-static"}
    return (KEPT if added else ""), flag


def cancelling(
    flags: list[str], level_flags: list[str], baseline_flags: list[str], probe: Probe
) -> list[str]:
    """Those of a command's machine flags that turn off what the level adds to the baseline."""
    suspects = [flag for flag in flags if flag.startswith(_CAN_CANCEL) and flag not in level_flags]
    if not suspects:
        return []
    added = (probe(level_flags) or frozenset()) - (probe(baseline_flags) or frozenset())

    def lost_under(given: list[str]) -> frozenset[str]:
        left = probe(given)
        return frozenset() if left is None else added - left

    # A later flag may turn a feature on again.
    lost = lost_under(flags)
    return [
        flag
        for flag in suspects
        if lost and lost & lost_under([*level_flags_beside([flag], level_flags), flag])
    ]


def level_asked_for(
    flags: list[str], baseline_flags: list[str], signs: dict[str, list[str]], probe: Probe
) -> list[str]:
    """The highest level that the project's flags ask for, then those. Empty for the baseline."""
    asking = list(dict.fromkeys(flag for flag in flags if not flag.startswith(_HARMLESS)))
    if not (asking and signs):
        return []
    features = probe([*level_flags_beside(flags, baseline_flags), *flags]) or frozenset()
    for level in reversed(signs):
        if features.intersection(signs[level]):
            return [level, *asking]
    return []


def level_flags_beside(kept: list[str], level_flags: list[str]) -> list[str]:
    """The level's flags, less -march if the project names a CPU: GCC minds if they disagree."""
    return level_flags[1:] if any(flag.startswith(_CPU_FLAGS) for flag in kept) else level_flags
