"""Runs auditwheel, which grafts into a level's wheel the outside libraries that it needs."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from ..commands import Variables, must_run, output_of
from ..elf import is_elf
from ..environments import find_tool, first_on_path
from ..output import StageError, Step
from ..protocol import GPU_DRIVER_LIBRARIES, BuildPlan, LevelPlan, installed_path, listed
from .unpacking import Files, pack

_NEEDS_A_LEVEL = re.compile(
    r"(?P<file>[^/\s'\"]+)['\")]* requires '(?P<level>\w+)' instruction set"
)


def repair(
    step: Step,
    plan: BuildPlan,
    level: LevelPlan,
    files: Files,
    wheel: Path,
    destination: Path,
    variables: Variables,
    outside: Sequence[str],
) -> Path:
    """Packs `files` as `wheel`, and returns the repaired wheel, which lies in `destination`.

    `outside` are libraries not to graft, beside those that the options name.
    """
    auditwheel = find_tool(plan.workspace, "auditwheel")
    if not auditwheel:
        raise StageError(
            step, "the image has no auditwheel. Use a manylinux image.", bad_input=True
        )
    # This tag claims nothing. It names the C library, which a module that uses none cannot show.
    wheel = wheel.with_name(f"{wheel.name.rpartition('-')[0]}-{plan.platform_tag.format(999)}.whl")
    pack(files, wheel)
    command = [auditwheel, "repair", "--wheel-dir", str(destination), str(wheel)]
    command += ["--disable-isa-ext-check"] if level.index and _checks_isa(plan, auditwheel) else []
    command += [
        f"--exclude={library}"
        for library in (*plan.exclude_libraries, *outside, *GPU_DRIVER_LIBRARIES)
    ]
    # A project's own policy is for the image that it releases from, which need not be this one.
    policy = {
        "AUDITWHEEL_PLAT": os.environ.get("AUDITWHEEL_PLAT", "auto"),
        "AUDITWHEEL_ZIP_COMPRESSION_LEVEL": "0",
    }
    tools = {**first_on_path(plan.workspace.toolbox / "tools", variables), **policy}
    advice = (
        " If it misses a library, install that with system-packages, add its folder to"
        " LD_LIBRARY_PATH, or, if another package provides it, name it in exclude-libraries."
    )
    try:
        must_run(step, "auditwheel", command, tools, wheel.parent, advice)
    except StageError as error:
        if needs := _NEEDS_A_LEVEL.search(error.log_tail):
            error.cause = (
                f"{needs['file']} needs {needs['level']}, as the libraries of manylinux_2_34 can."
                " Start the levels option there, or use an image whose libraries run on every CPU,"
                " such as manylinux_2_28."
            )
        raise
    result = next(destination.glob("*.whl"))
    _require_reachable_grafts(step, files, result)
    return result


def _require_reachable_grafts(step: Step, original: Files, repaired: Path) -> None:
    """No search path leads from NAME.data/data to site-packages: the way differs by install."""
    with zipfile.ZipFile(repaired) as archive:
        added = sorted(set(archive.namelist()) - original.keys())
        grafts = [Path(name).name for name in added if re.fullmatch(r"[^/]+\.libs/.+", name)]
        for name in archive.namelist():
            if not (grafts and re.match(r"[^/]+\.data/", name)):
                continue
            content = archive.read(name)
            needed = [graft for graft in grafts if os.fsencode(graft) in content]
            if needed and content.startswith(b"\x7fELF"):
                raise StageError(
                    step,
                    f"{name} is installed outside site-packages, where it cannot find the wheel's"
                    f" copy of {listed(needed)}. Move it into the package, or link that library"
                    " statically. If every machine has the library, name it in exclude-libraries.",
                )


def _checks_isa(plan: BuildPlan, auditwheel: str) -> bool:
    """Whether it has that check and its flag. An image's auditwheel may be older than 6.3."""
    is_ours = plan.workspace.toolbox in Path(auditwheel).parents
    return is_ours or "--disable-isa-ext-check" in output_of(
        [auditwheel, "repair", "--help"], os.environ
    )


def laid_out_as_installed(files: Files) -> Files:
    """Moves NAME.data/platlib and NAME.data/purelib to the wheel's root, if they hold a binary.

    auditwheel follows and writes search paths by the archive's layout, and the loader follows them
    by the installed one.
    """
    if not any(installed_path(name) != name and is_elf(path) for name, path in files.items()):
        return files
    for name, path in files.items():
        if re.fullmatch(r"[^/]+\.dist-info/WHEEL", name):
            text = re.sub(rb"(?im)^(Root-Is-Purelib:) *true", rb"\1 false", path.read_bytes())
            path.write_bytes(text)
    return {installed_path(name): path for name, path in files.items()}
