"""Prints what a farm says."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from allwheel._cli.output import print_table, show
from allwheel._driver.protocol import KEEP_PUBLISHED
from allwheel._errors import AllwheelError, BuildError

if TYPE_CHECKING:
    from allwheel._api.builds import Build, Failure
    from allwheel._api.operators import Worker
    from allwheel._client.client import Client
    from allwheel._model.report import Report


def describe_failure(failure: "Failure") -> str:
    if failure.code == KEEP_PUBLISHED:
        return f"Kept as published: {failure.cause}\n{failure.log_tail}".rstrip()
    if not failure.stage:
        return failure.cause
    return str(
        BuildError(
            failure.cause, stage=failure.stage, level=failure.level, log_tail=failure.log_tail
        )
    )


def _result(build: "Build") -> str:
    return "kept as published" if build.is_kept_as_published else build.state


def headline(build: "Build") -> str:
    result = _result(build)
    verb = {"succeeded": "", "failed": "", "cancelled": "was "}.get(result, "is ")
    return f"Build {build.id} ({build.title}) {verb}{result}: {build.url}"


def print_build(build: "Build", reports: Sequence["Report"]) -> None:
    from allwheel._model.verdict import findings_of

    show(headline(build))
    if build.summary:
        show(build.summary)
    show(f"Sent by {build.sent_by}.")
    if build.origin:
        show(f"Origin: {build.origin.describe()}.")
    rows = []
    for job in build.jobs:
        running = [
            " ".join(filter(None, [each.stage, each.level]))
            for each in job.stages
            if each.state == "running"
        ]
        doing = f"waits for {job.waiting_for}" if job.waiting_for else ", ".join(running)
        levels = [
            f"{level} (not run)" if level in job.untested_levels else level for level in job.levels
        ]
        rows.append((job.python, job.arch, job.state, job.worker or "", ", ".join(levels), doing))
    print_table(("python", "arch", "state", "worker", "levels", "now"), rows)
    for note in dict.fromkeys(job.interruption for job in build.jobs if job.interruption):
        show(note)
    if build.proof:
        show(f"Proof: {build.proof}.")
    if build.gain:
        show(f"Speed: {build.gain}.")
    for finding in dict.fromkeys(finding for report in reports for finding in findings_of(report)):
        show(finding)
    for wheel in build.wheels:
        held = " (held)" if wheel.verdict == "held" else ""
        recalled = " (recalled)" if wheel.is_recalled else ""
        show(f"{wheel.url}{held}{' (yanked)' if wheel.yanked else ''}{recalled}")
    if build.failure:
        show(describe_failure(build.failure))


def print_choices(client: "Client", project: str, version: str | None = None) -> None:
    """Prints what installers get from the farm's index, with a pin if there is a `version`."""
    asked = f"{project}=={version}" if version else project
    try:
        for each in client.choices(project, version):
            show(f"{asked} on {each.python} {each.arch}: {each.reason}")
    except AllwheelError as error:
        show(f"What installers get for {asked} is not known. {error}")


def print_builds(builds: Sequence["Build"]) -> None:
    if not builds:
        show("There are no builds. Send one with 'allwheel submit'.")
        return
    rows = [
        (
            each.id,
            each.title,
            _result(each),
            f"{each.created_at.astimezone():%Y-%m-%d %H:%M %Z}",
            _verdict(each),
        )
        for each in builds
    ]
    print_table(("build", "project", "state", "submitted", "verdict"), rows)


def _verdict(build: "Build") -> str:
    if build.failure and build.is_kept_as_published:
        return " ".join(build.failure.cause.splitlines()[:2])
    evidence = "; ".join(filter(None, [build.proof, build.gain]))
    return "\n".join(filter(None, [build.summary, evidence]))


def print_workers(workers: Sequence["Worker"], queued: Sequence["Build"]) -> None:
    rows = [
        (
            each.id,
            each.name,
            each.state,
            each.build_id or "",
            each.runner,
            each.cpu,
            ", ".join(each.levels),
        )
        for each in workers
    ]
    if rows:
        print_table(("id", "name", "state", "build", "runner", "cpu", "levels"), rows)
    else:
        show("No worker has registered. Start one with 'allwheel worker'.")
    if queued:
        show()
        waiting = [(each.id, each.title, each.waiting_for or "") for each in queued]
        print_table(("queued", "project", "waits for"), waiting)
