"""The -r of `allwheel build` and `allwheel submit`: its flags and its summary."""

import functools
import json
import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.farm.waiting import save_wheels, watch
from allwheel._cli.flags import FILE
from allwheel._cli.output import plain, say
from allwheel._cli.progress import show_progress
from allwheel._errors import AllwheelError

if TYPE_CHECKING:
    from allwheel._client.client import Client
    from allwheel._lockfiles.rebuilding import Rebuild
    from allwheel._lockfiles.whole_file import Builder


@dataclass(frozen=True)
class FileRequest:
    path: Path
    package_options: Path | None
    keep_published: bool


def requirements_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags. With -r, the command's `source` is a `FileRequest`."""

    @click.option(
        "-r",
        "--requirements",
        type=FILE,
        help=(
            "Rebuild a requirements file, pylock.toml, uv.lock or poetry.lock, "
            "and write a copy beside it that installs our wheels."
        ),
    )
    @click.option(
        "--package-options",
        type=FILE,
        help="With -r: a TOML file with a table of options for each package.",
    )
    @click.option(
        "--keep-published",
        is_flag=True,
        help=(
            "With -r: write the copy even if packages fail, with the published wheel for each of"
            " them."
        ),
    )
    @functools.wraps(command)
    def with_request(
        source: str | None,
        requirements: Path | None,
        package_options: Path | None,
        keep_published: bool,
        **others: Any,
    ) -> None:
        if requirements and source is None:
            command(source=FileRequest(requirements, package_options, keep_published), **others)
        elif source is None or requirements or package_options or keep_published:
            raise click.UsageError(
                "Give either SOURCE or -r FILE. --package-options and --keep-published go with -r."
            )
        else:
            command(source=source, **others)

    return with_request


def submit_requirements(
    client: "Client",
    request: FileRequest,
    given: dict[str, Any],
    runner: str,
    output: Path | None,
    verbose: bool,
    as_json: bool,
) -> None:
    from allwheel._lockfiles.builders import FarmBuilder

    builder = FarmBuilder(
        client,
        say,
        wait=lambda build: watch(client, build, verbose),
        on_built=lambda build: output and save_wheels(client, build, output),
        runner=runner,
        progress=lambda: show_progress(verbose),
    )
    _rebuild(request, given, builder, as_json)


def build_requirements(
    request: FileRequest,
    given: dict[str, Any],
    runner: str,
    output: Path,
    verbose: bool,
    as_json: bool,
) -> None:
    from allwheel._lockfiles.builders import LocalBuilder

    _rebuild(
        request, given, LocalBuilder(runner, output, say, lambda: show_progress(verbose)), as_json
    )


def _rebuild(
    request: FileRequest, given: dict[str, Any], builder: "Builder", as_json: bool
) -> None:
    from allwheel._api.install_lines import copy_lines
    from allwheel._lockfiles.whole_file import rebuild_file

    outcome = rebuild_file(
        request.path,
        request.package_options,
        given,
        builder,
        say,
        keep_published=request.keep_published,
    )
    copy, failed = (
        outcome.lock.copy_path,
        ", ".join(dict.fromkeys(each.entry.name for each in outcome.failed)),
    )
    if as_json:
        packages = list(map(_as_json, outcome.rebuilds))
        application = asdict(outcome.measured) if outcome.measured else None
        summary = {
            "packages": packages,
            "application": application,
            "copy": str(copy) if outcome.has_copy else None,
        }
        click.echo(json.dumps(summary, indent=2))
    elif outcome.measured:
        from allwheel._cli.application_table import print_application

        _print_packages([each for each in outcome.rebuilds if each.result != "skipped"])
        print_application(outcome.measured, outcome.rebuilds)
    else:
        _print_summary(outcome.rebuilds)
    if not outcome.has_copy:
        raise AllwheelError(
            f"{copy} was not written, as it would keep the old wheel of {failed}. Pass"
            " --keep-published to accept that, or fix it, or set skip = true in --package-options."
            " Then run this again: finished builds are used as they are."
        )
    if failed:
        say(f"Warning: the rebuild of {failed} failed, so the copy installs what is published.")
    if not as_json:
        lines = copy_lines(copy, has_hashes=any(each.hashes for each in outcome.lock.entries))
        click.echo("\n  ".join([f"Wrote {copy}. Install it with one of:", *lines.values()]))


def _as_json(rebuild: "Rebuild") -> dict[str, object]:
    from allwheel._model.verdict import findings_of

    findings = dict.fromkeys(each for report in rebuild.reports for each in findings_of(report))
    return {
        "name": rebuild.entry.name,
        "version": rebuild.release.version if rebuild.release else None,
        "result": rebuild.result,
        "verdict": rebuild.verdict,
        "findings": list(map(asdict, findings)),
        "reason": rebuild.reason,
        "notes": rebuild.notes,
        "gain": asdict(rebuild.gain) if rebuild.gain else None,
        "build_id": rebuild.build_id,
        "wheels": [wheel.model_dump(mode="json") for wheel in rebuild.wheels],
    }


def _print_summary(rebuilds: list["Rebuild"]) -> None:
    _print_packages(rebuilds)
    counts = Counter(each.result for each in rebuilds)
    kept = f"{counts['kept']} kept as published, " if counts["kept"] else ""
    click.echo(
        f"\n{counts['built']} built, {kept}{counts['skipped']} skipped, {counts['failed']} failed."
    )


def _print_packages(rebuilds: list["Rebuild"]) -> None:
    """Failures come last, where the eye falls."""
    click.echo()
    order = ("skipped", "built", "kept", "failed")
    for each in sorted(rebuilds, key=lambda each: order.index(each.result or "failed")):
        if each.result == "skipped":
            click.echo(plain(f"skipped  {each.title}: {each.reason}"))
            continue
        wheels = [wheel.filename for wheel in each.wheels]
        if each.reports:
            heading, details = (
                ": ".join(filter(None, [each.title, each.reason])),
                [*each.notes, *wheels],
            )
        else:
            heading, details = (
                each.title,
                [each.reason[:1].upper() + each.reason[1:] if each.verdict else each.reason],
            )
        click.echo(plain(f"{each.result:9}{heading}"))
        click.echo(plain(textwrap.indent("\n".join(details), " " * 11)))
