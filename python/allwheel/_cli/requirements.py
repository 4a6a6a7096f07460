"""The -r of `allwheel build` and `allwheel submit`: rebuilds a file, and prints what came of it.

Its imports are slow, so a command imports it only when it runs.
"""

import textwrap
from collections import Counter
from functools import partial
from typing import Any

from allwheel._api.install_lines import file_lines
from allwheel._cli.flags import FileRequest
from allwheel._cli.output import gain_cell, print_json, print_table, say, show
from allwheel._errors import AllwheelError
from allwheel._lockfiles.application import SMALLEST_SHARE, Measured
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._lockfiles.whole_file import Builder, rebuild_file
from allwheel._model.speed import speed_verdict
from allwheel._model.verdict import findings_of

_SMALLEST_SHOWN = 0.005
# Failures come last, where the eye falls.
_ORDER = ("built", "kept", "failed")
_SPEED_REMARKS = {"faster": "", "slower": "slower", "same": "no clear difference"}


def rebuild_requirements(
    request: FileRequest, given: dict[str, Any], builder: Builder, as_json: bool
) -> None:
    outcome = rebuild_file(
        request.path,
        request.package_options,
        given,
        builder,
        say,
        keep_published=request.keep_published,
    )
    copy, rebuilds = outcome.lock.copy_path, outcome.rebuilds
    if as_json:
        print_json(
            {
                "packages": list(map(_as_json, rebuilds)),
                "application": outcome.measured,
                "copy": copy if outcome.has_copy else None,
            }
        )
    elif outcome.measured:
        _print_packages([each for each in rebuilds if each.result != "skipped"])
        _print_application(outcome.measured, rebuilds)
    else:
        _print_packages(rebuilds)
        counts = Counter(each.result for each in rebuilds)
        kept = f"{counts['kept']} kept as published, " if counts["kept"] else ""
        show(
            f"\n{counts['built']} built, {kept}"
            f"{counts['skipped']} skipped, {counts['failed']} failed."
        )
    failed = ", ".join(dict.fromkeys(each.entry.name for each in outcome.failed))
    if not outcome.has_copy:
        raise AllwheelError(
            f"{copy} was not written, as it would keep the old wheel of {failed}. Pass"
            " --keep-published to accept that, or fix it, or set skip = true in --package-options."
            " Then run this again: finished builds are used as they are."
        )
    if failed:
        say(f"Warning: the rebuild of {failed} failed, so the copy installs what is published.")
    if not as_json:
        names = sorted({each.entry.name for each in rebuilds if each.result == "built"})
        has_hashes = any(each.hashes for each in outcome.lock.entries)
        lines = partial(file_lines, names=names, has_hashes=has_hashes)
        show("\n  ".join([f"Wrote {copy}. Install it with one of:", *lines(copy).values()]))
        if names:
            show("\n  ".join(["To roll back:", *lines(request.path).values()]))


def _as_json(rebuild: Rebuild) -> dict[str, object]:
    findings = dict.fromkeys(each for report in rebuild.reports for each in findings_of(report))
    return {
        "name": rebuild.entry.name,
        "version": rebuild.release and rebuild.release.version,
        "result": rebuild.result,
        "verdict": rebuild.verdict,
        "findings": list(findings),
        "reason": rebuild.reason,
        "notes": rebuild.notes,
        "gain": rebuild.gain,
        "build_id": rebuild.build_id,
        "wheels": rebuild.wheels,
    }


def _print_packages(rebuilds: list[Rebuild]) -> None:
    show()
    skipped = [each for each in rebuilds if each.result == "skipped"]
    for reason in dict.fromkeys(each.reason for each in skipped):
        titles = ", ".join(each.title for each in skipped if each.reason == reason)
        show(f"skipped  {titles}: {reason}")
    for each in (each for result in _ORDER for each in rebuilds if each.result == result):
        heading, reason = f"{each.result:9}{each.title}", each.reason
        if each.reports:
            show(f"{heading}: {reason}" if reason else heading)
            details = [*each.notes, *(wheel.filename for wheel in each.wheels)]
        else:
            show(heading)
            details = [reason[:1].upper() + reason[1:] if each.verdict else reason]
        show(textwrap.indent("\n".join(details), " " * 11))


def _print_application(measured: Measured, rebuilds: list[Rebuild]) -> None:
    """The answer for a whole application: where its time goes, and what it gained."""
    # Of a name's entries, markers leave one that was built.
    by_name = {
        each.entry.name: each
        for each in sorted(rebuilds, key=lambda each: each.release is not None)
    }
    rows = []
    for name, share in measured.shares.items():
        if share < _SMALLEST_SHOWN:
            continue
        if rebuild := by_name.get(name):
            rows.append((rebuild.title, f"{share:5.1%}", gain_cell(rebuild.gain), _choice(rebuild)))
        else:
            rows.append((name, f"{share:5.1%}", "-", "published: the file does not list it"))
    together = measured.together
    ours = sum(
        measured.shares[each.entry.name]
        for each in rebuilds
        if each.result == "built" and each.gain
    )
    if ours or together:
        remark = _SPEED_REMARKS[speed_verdict(together)] if together else ""
        rows.append(("ours together", f"{ours:5.1%}", gain_cell(together), remark))
    show()
    print_table(("package", "share", "gain", "in the copy"), rows, ("package", "gain"))
    show(
        "\nShare is the benchmark's CPU time inside the package's own compiled code. "
        f"Under {SMALLEST_SHARE:.0%}, a package stays as published.\n"
        "Gain is the whole benchmark's speed with our wheel in place of the published one, "
        "with its 90% interval."
    )
    if together:
        show(f"The last row is from {together.rounds} fresh rounds on {measured.cpu}.")
    elif max(measured.shares.values(), default=0) < SMALLEST_SHARE:
        show(
            "No package's compiled code takes that much, "
            "so a rebuild cannot make this benchmark faster."
        )
    show()


def _choice(rebuild: Rebuild) -> str:
    """Whose wheel the copy installs, and why."""
    if rebuild.result == "built":
        return "ours" if rebuild.has_published_wheel else "ours: no wheel is published"
    if rebuild.verdict == "refused":
        return "published: its rebuild was refused"
    return f"published: {'its rebuild failed' if rebuild.result == 'failed' else rebuild.reason}"
