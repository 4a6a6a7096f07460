"""Reconciles a project's machine flags with a level's.

No list of flags is kept: the compiler is asked which features each one turns on, so new flags and CPUs just work.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # Which features the compiler may use under these flags; None if it rejects them.
    Probe = Callable[[list[str]], "frozenset[str] | None"]

KEPT = "kept above the level"
_CPU_FLAGS = ("-march=", "-mcpu=")
_HARMLESS = ("-mtune=", "-mno-", "-m64", "-mllvm", "-mfpmath=", "-mprefer-", "-mcmodel=", "-mtls-", "-mbranch-")
_FEATURE_MACRO = r"(?m)^#define (__ARM_FEATURE_\w+|__[A-Z0-9_]+__(?= 1$)|__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16) (?!0$)"
_NO_FEATURE = r"^__(ILP32|LONG_DOUBLE|SEG_|SSE2?_MATH|FP_FAST|FLT|CET|SHSTK)|_DEFAULT$|UNALIGNED"


def features_in_macros(definitions: str) -> frozenset[str]:
    import re  # The shim seldom needs it.

    return frozenset(macro for macro in re.findall(_FEATURE_MACRO, definitions) if not re.search(_NO_FEATURE, macro))


def reconcile(flag: str, level_flags: list[str], probe: Probe) -> tuple[str, str | None]:
    """What to do with one flag of the project: the action to record, if any, and the flag to pass, if any."""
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
    # On Arm a later -march replaces the level's, so the project's +extensions go on top of the level's.
    extended = "+".join([level_flags[0], *flag.split("+")[1:]])
    return KEPT, extended if extended != level_flags[0] and wanted <= (probe([extended]) or allowed) else flag


def reconcile_rust(flag: str, level_flags: list[str], probe: Probe) -> tuple[str, str | None]:
    if flag == "-Ctarget-cpu=native":
        return "replaced", None
    if not flag.startswith(("-Ctarget-cpu=", "-Ctarget-feature=")):
        return "", flag
    allowed = probe(level_flags) or frozenset()
    added = (probe([*level_flags, flag]) or allowed) - allowed - {"crt-static"}
    return (KEPT if added else ""), flag


def level_flags_beside(kept: list[str], level_flags: list[str]) -> list[str]:
    """GCC warns of, and on Arm obeys, an -march that disagrees with the project's own -mcpu."""
    return level_flags[1:] if any(flag.startswith(_CPU_FLAGS) for flag in kept) else level_flags
