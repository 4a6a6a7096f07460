"""Runs auditwheel, which grafts into a level's wheel the outside libraries that it needs."""

from __future__ import annotations

import csv
import io
import os
import re
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path

from ..commands import must_run, output_of
from ..environments import find_tool, first_on_path
from ..output import StageError, Step, listed
from ..protocol import GPU_DRIVER_LIBRARIES, BuildPlan, LevelPlan, installed_path

_NEEDS_A_LEVEL = re.compile(
    r"(?P<file>[^/\s'\"]+)['\")]* requires '(?P<level>\w+)' instruction set"
)


def repair(
    step: Step,
    plan: BuildPlan,
    level: LevelPlan,
    wheel: Path,
    variables: Mapping[str, str],
    outside: Sequence[str],
) -> Path:
    """Returns the repaired wheel. `outside` are libraries not to graft, beside those that the options name."""
    auditwheel = find_tool(plan.workspace, "auditwheel")
    if not auditwheel:
        raise StageError(
            step, "the image has no auditwheel. Use a manylinux image.", bad_input=True
        )
    repaired = wheel.parent.with_name("repaired")
    # This tag claims nothing, but tells auditwheel the C library, which it cannot see in a module that uses none.
    wheel = wheel.rename(
        wheel.with_name(f"{wheel.name.rpartition('-')[0]}-{plan.platform_tag.format(999)}.whl")
    )
    command = [auditwheel, "repair", "--wheel-dir", str(repaired), str(wheel)]
    command += ["--disable-isa-ext-check"] if level.index and _checks_isa(plan, auditwheel) else []
    command += [
        f"--exclude={library}"
        for library in (*plan.exclude_libraries, *outside, *GPU_DRIVER_LIBRARIES)
    ]
    # A project's own policy belongs to the image that it releases from, which need not be this one.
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
    result = next(repaired.glob("*.whl"))
    _require_reachable_grafts(step, wheel, result)
    return result


def _require_reachable_grafts(step: Step, original: Path, repaired: Path) -> None:
    """From NAME.data/data, the way to site-packages differs by installation, so no search path can lead there."""
    with zipfile.ZipFile(original) as before, zipfile.ZipFile(repaired) as after:
        added = set(after.namelist()) - set(before.namelist())
        grafts = [
            Path(name).name for name in sorted(added) if re.fullmatch(r"[^/]+\.libs/.+", name)
        ]
        for member in after.infolist():
            if not (
                grafts and re.match(r"[^/]+\.data/", member.filename) and _is_binary(after, member)
            ):
                continue
            content = after.read(member)
            if needed := [name for name in grafts if os.fsencode(name) in content]:
                raise StageError(
                    step,
                    f"{member.filename} is installed outside site-packages, where it cannot find"
                    f" the wheel's copy of {listed(needed)}. Move it into the package, or link that"
                    " library statically. If every machine has the library, name it in"
                    " exclude-libraries.",
                )


def _is_binary(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    with archive.open(member) as file:
        return file.read(4) == b"\x7fELF"


def _checks_isa(plan: BuildPlan, auditwheel: str) -> bool:
    """An image's auditwheel may be from before 6.3, with neither that check nor its flag. The toolbox's is not."""
    is_ours = plan.workspace.toolbox in Path(auditwheel).parents
    return is_ours or "--disable-isa-ext-check" in output_of(
        [auditwheel, "repair", "--help"], os.environ
    )


def lay_out_as_installed(wheel: Path) -> None:
    """Moves NAME.data/platlib and NAME.data/purelib to the wheel's root, if they hold a binary.

    auditwheel follows and writes search paths by the archive's layout, and the loader by the installed one.
    """
    moved = wheel.with_suffix(".moved")
    with zipfile.ZipFile(wheel) as old:
        members = [member for member in old.infolist() if not member.is_dir()]
        if not any(
            installed_path(each.filename) != each.filename and _is_binary(old, each)
            for each in members
        ):
            return
        with zipfile.ZipFile(moved, "w") as new:
            for name, member in {installed_path(each.filename): each for each in members}.items():
                entry = copy(member)
                entry.filename, entry.compress_type = name, zipfile.ZIP_STORED
                if re.fullmatch(r"[^/]+\.dist-info/RECORD", name):
                    new.writestr(entry, _moved_record(old.read(member).decode()))
                elif re.fullmatch(r"[^/]+\.dist-info/WHEEL", name):
                    new.writestr(
                        entry,
                        re.sub(rb"(?im)^(Root-Is-Purelib:) *true", rb"\1 false", old.read(member)),
                    )
                else:
                    with old.open(member) as content, new.open(entry, "w") as file:
                        shutil.copyfileobj(content, file)
    moved.replace(wheel)


def _moved_record(record: str) -> str:
    """auditwheel finds the binaries through RECORD, and writes new hashes afterwards."""
    text = io.StringIO()
    rows = filter(None, csv.reader(record.splitlines()))
    csv.writer(text).writerows([installed_path(path), *rest] for path, *rest in rows)
    return text.getvalue()
