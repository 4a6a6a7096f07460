"""`allwheel submit -r`: sends a requirements file's packages to a farm, waits, and writes the file's copy."""

import json
import shlex
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from allwheel._cli.following import save_wheels, watch
from allwheel._cli.output import plain
from allwheel._client.connection import RefusalError
from allwheel._client.full_client import FullClient
from allwheel._errors import AllwheelError, InputError
from allwheel._fetch.indexes import Indexes
from allwheel._lockfiles.entries import LockFile
from allwheel._lockfiles.package_options import read_package_options
from allwheel._lockfiles.rebuilding import Preparer, Rebuild, open_lock_file
from allwheel._model.proof import proof_sentences
from allwheel._model.report import Report

_FETCHES_AT_ONCE = 8
_Result = TypeVar("_Result")


def submit_requirements(
    client: FullClient,
    path: Path,
    package_options: Path | None,
    given: dict[str, Any],
    *,
    output: Path | None,
    verbose: bool,
    as_json: bool,
) -> None:
    lock = open_lock_file(path)
    if not lock.entries:
        raise InputError(f"{path} lists no package. Give a requirements file or a pylock.toml.")
    by_package = read_package_options(package_options, [each.name for each in lock.entries]) if package_options else {}
    for key in ("name", "version"):
        if key in given:
            raise InputError(f"--{key} cannot be the same for every package. Leave it out.")
    _require_writable(lock.copy_path)
    _when_there_is_room(client.check_upload)

    with Indexes(lock.index_settings) as indexes:
        rebuilds = _send_all(client, Preparer(lock, indexes, given, by_package, client.archs()))
    _wait_for_all(client, [each for each in rebuilds if each.build], output, verbose)

    failed = [each for each in rebuilds if each.result == "failed"]
    if not failed:
        _write_copy(lock, rebuilds)
    if as_json:
        copy = None if failed else str(lock.copy_path)
        click.echo(json.dumps({"packages": list(map(_as_json, rebuilds)), "copy": copy}, indent=2))
    else:
        _print_summary(rebuilds)
    if failed:
        raise AllwheelError(
            f"{lock.copy_path} was not written, as it would keep the old wheel of "
            f"{', '.join(each.entry.name for each in failed)}. Fix that, or set skip = true in --package-options, "
            "and run this again: finished builds are used as they are."
        )
    if not as_json:
        hashed = " --require-hashes" if any(each.hashes for each in lock.entries) else ""
        click.echo(f"Wrote {lock.copy_path}:\n  pip install{hashed} -r {shlex.quote(str(lock.copy_path))}")


def _say(text: str) -> None:
    click.echo(plain(text), err=True)


def _require_writable(copy: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=copy.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {copy}: {error.strerror}. Put the file in a folder of your own.") from None


def _when_there_is_room(request: Callable[[], _Result]) -> _Result:
    """A long file can have more packages than a token may queue."""
    has_told = False
    while True:
        try:
            return request()
        except RefusalError as error:
            if error.code != "too_many_builds":
                raise
        if not has_told:
            _say("This token's queue is full. Waiting for room.")
        has_told = True
        time.sleep(2)


def _send_all(client: FullClient, preparer: Preparer) -> list[Rebuild]:
    entries, rebuilds = preparer.lock.entries, []
    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(entries))]
        pool = ThreadPoolExecutor(_FETCHES_AT_ONCE)
        try:
            for rebuild in pool.map(preparer.prepare, entries, folders):
                if not rebuild.result:
                    _send(client, rebuild)
                _say(f"{rebuild.title}: {f'sent as build {rebuild.build.id}' if rebuild.build else rebuild.result}")
                rebuilds.append(rebuild)
        finally:
            pool.shutdown(cancel_futures=True)
    return rebuilds


def _send(client: FullClient, rebuild: Rebuild) -> None:
    assert rebuild.sdist
    try:
        rebuild.build = _when_there_is_room(partial(client.submit, rebuild.sdist, rebuild.options))
    except InputError as error:
        rebuild.fail(str(error))


def _wait_for_all(client: FullClient, sent: list[Rebuild], output: Path | None, verbose: bool) -> None:
    for number, rebuild in enumerate(sent, 1):
        assert rebuild.build
        _say(f"[{number}/{len(sent)}] {rebuild.title}: {rebuild.build.url}")
        build = watch(client, client.build(rebuild.build.id), verbose)
        rebuild.finish(build)
        if rebuild.result != "built":
            continue
        reports = [client.report(job.id) for job in build.jobs]
        rebuild.notes += dict.fromkeys(note for report in reports for note in _notes(report))
        if output:
            save_wheels(client, build, output)


def _notes(report: Report) -> list[str]:
    best = max(report.levels, key=lambda level: level.gain.ratio if level.gain else 0)
    return [
        *proof_sentences(report),
        *([] if report.tests_ran else ["No tests ran: there is no test-command."]),
        *([f"Best gain: {best.gain.ratio:.2f}x, on {best.name}."] if best.gain else []),
        *(f"Warning: {warning}" for warning in report.warnings),
    ]


def _write_copy(lock: LockFile, rebuilds: list[Rebuild]) -> None:
    built = [each for each in rebuilds if each.result == "built"]
    farm = next((each.build.url.removesuffix(f"/builds/{each.build.id}") for each in built if each.build), "")
    text = lock.copy({each.entry: each.replacement() for each in built}, f"{farm}/simple/")
    unfinished = lock.copy_path.with_name(f".{lock.copy_path.name}.part")
    try:
        unfinished.write_text(text, encoding="utf-8")
        unfinished.replace(lock.copy_path)
    except OSError as error:
        raise InputError(f"Cannot write {lock.copy_path}: {error.strerror}. Fix that and run this again.") from None


def _as_json(rebuild: Rebuild) -> dict[str, object]:
    return {
        "name": rebuild.entry.name,
        "version": rebuild.release.version if rebuild.release else None,
        "result": rebuild.result,
        "reason": rebuild.reason,
        "notes": rebuild.notes,
        "build_id": rebuild.build.id if rebuild.build else None,
        "wheels": [wheel.model_dump(mode="json") for wheel in rebuild.build.wheels] if rebuild.build else [],
    }


def _print_summary(rebuilds: list[Rebuild]) -> None:
    """Failures come last, where the eye falls."""
    click.echo()
    for each in sorted(rebuilds, key=lambda each: ("skipped", "built", "failed").index(each.result or "failed")):
        if each.result == "skipped":
            click.echo(plain(f"skipped  {each.title}: {each.reason}"))
            continue
        wheels = [wheel.filename for wheel in each.build.wheels] if each.build else []
        details = textwrap.indent(each.reason or "\n".join([*wheels, *each.notes]), " " * 11)
        click.echo(plain(f"{each.result:9}{each.title}\n{details}"))
    counts = Counter(each.result for each in rebuilds)
    click.echo(f"\n{counts['built']} built, {counts['skipped']} skipped, {counts['failed']} failed.")
