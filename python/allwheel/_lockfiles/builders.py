"""The two places where a file's packages are built: a farm, and this machine."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from packaging.utils import is_normalized_name

from allwheel._api.builds import Build, GroupRequest, LeftOut, Wheel
from allwheel._client.client import Client
from allwheel._client.connection import RefusalError
from allwheel._client.references import submit_with_references
from allwheel._errors import BuildError, InputError, ProjectImageError
from allwheel._lockfiles.application import Progress
from allwheel._lockfiles.entries import LocalWheel
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._lockfiles.whole_file import Say
from allwheel._model.settings import load_settings
from allwheel._pipeline.local_build import build_locally, require_writable
from allwheel._runners import choose_runner
from allwheel._source.planner import Capabilities

_Result = TypeVar("_Result")


def _left_out(rebuild: Rebuild) -> LeftOut | None:
    """What a group's page says of a package. More people may read that than the file or a log."""
    result = rebuild.result
    if result is None or result == "built" or (result == "failed" and not rebuild.build_id):
        return None
    return LeftOut(
        title=rebuild.title if is_normalized_name(rebuild.entry.name) else "A path or URL",
        result=result,
        reason=rebuild.reason if rebuild.wheels or not rebuild.build_id else "",
        build_id=rebuild.build_id,
    )


@dataclass
class FarmBuilder:
    """A `Builder` that sends all packages to a farm, and then waits for each."""

    client: Client
    say: Say
    wait: Callable[[Build], Build]
    on_built: Callable[[Build], object]
    runner: str
    progress: Progress
    index_url: str | None = None

    def get_ready(self) -> Capabilities:
        self._when_there_is_room(self.client.check_upload)
        return replace(self.client.upload_terms().capabilities, archs=self.client.archs())

    def wheel_of(self, rebuild: Rebuild, scratch: Path) -> Path:
        (wheel,) = rebuild.wheels
        assert isinstance(wheel, Wheel)
        return self.client.download(wheel, scratch)

    def start(self, rebuild: Rebuild) -> None:
        assert rebuild.sdist
        submit = partial(
            submit_with_references, self.client, rebuild.sdist, rebuild.options, rebuild.published
        )
        try:
            rebuild.build_id = self._when_there_is_room(submit).id
        except InputError as error:
            rebuild.fail(str(error))

    def gather(self, path: Path, given: Mapping[str, Any], rebuilds: Sequence[Rebuild]) -> None:
        build_ids = [each.build_id for each in rebuilds if each.build_id]
        if not build_ids:
            return
        # Sending the same packages again, for the same targets, brings their group up to date.
        identity = [
            [str(each.entry.requirement) for each in rebuilds],
            given.get("python"),
            given.get("archs"),
        ]
        name = f"{path.resolve().parent.name}/{path.name}"
        unsent = [each for each in rebuilds if not each.build_id]
        request = GroupRequest(
            name=name,
            key=hashlib.sha256(json.dumps([name, identity]).encode()).hexdigest(),
            build_ids=build_ids,
            not_sent=[each.title for each in unsent if each.result == "failed"],
            skipped=sum(each.result == "skipped" for each in unsent),
            left_out=list(filter(None, map(_left_out, rebuilds))),
        )
        try:
            message = f"All of its builds: {self.client.make_group(request).url}"
        except RefusalError as error:
            message = (
                f"The dashboard shows these builds one by one, as the farm made no group: {error}"
            )
        if not all(each.result for each in rebuilds):
            self.say(message)

    def finish(self, rebuild: Rebuild, heading: str) -> None:
        assert rebuild.build_id
        build = self.client.build(rebuild.build_id)
        self.say(f"{heading}: {build.url}")
        build = self.wait(build)
        # The farm's public address, which may not be the one that this client uses.
        self.index_url = f"{build.url.removesuffix(f'/builds/{build.id}')}/simple/"
        if any(wheel.yanked or wheel.is_recalled for wheel in build.wheels):
            rebuild.wheels = build.wheels
            rebuild.fail(
                f"The wheels of build {build.id} were yanked or recalled. Pass --rebuild to make"
                " new ones."
            )
        elif build.state == "succeeded":
            rebuild.succeed(build.wheels, [self.client.report(job.id) for job in build.jobs])
            rebuild.links_url = build.links_url
            self.on_built(build)
        elif failure := build.failure:
            error = BuildError(
                failure.cause,
                stage=failure.stage or "the build",
                level=failure.level,
                code=failure.code,
            )
            rebuild.end_with(error, f"The whole log: allwheel logs {build.id}")
        else:
            rebuild.fail(f"Build {build.id} was cancelled. Run this again to start another.")

    def _when_there_is_room(self, request: Callable[[], _Result]) -> _Result:
        """Repeats a request until the token's queue has room, which a long file can fill."""
        has_told = False
        while True:
            try:
                return request()
            except RefusalError as error:
                if error.code != "too_many_builds":
                    raise
            if not has_told:
                self.say("This token's queue is full. Waiting for room.")
            has_told = True
            time.sleep(2)


@dataclass
class LocalBuilder:
    """A `Builder` that builds the packages in turn, on this machine."""

    runner: str
    output: Path
    say: Say
    progress: Progress
    index_url: str | None = None

    def get_ready(self) -> Capabilities:
        require_writable(self.output)
        settings = load_settings()
        choose_runner(self.runner, settings)
        return Capabilities.of_this_machine(settings)

    def wheel_of(self, rebuild: Rebuild, scratch: Path) -> Path:
        return self.output / rebuild.wheels[0].filename

    def start(self, rebuild: Rebuild) -> None:
        """There is no queue to join."""

    def gather(self, path: Path, given: Mapping[str, Any], rebuilds: Sequence[Rebuild]) -> None:
        """There is no dashboard to show them."""

    def finish(self, rebuild: Rebuild, heading: str) -> None:
        self.say(heading)
        try:
            with self.progress() as listener:
                reports = build_locally(
                    str(rebuild.sdist),
                    rebuild.options,
                    self.runner,
                    self.output,
                    listener,
                    published=rebuild.published,
                    reuse=True,
                )
        except BuildError as error:
            ending = f"The log ends:\n{error.log_tail}\n" if error.log_tail else ""
            rebuild.end_with(error, f"{ending}The whole log: run this again with --verbose")
        except (InputError, ProjectImageError) as error:
            rebuild.fail(str(error))
        else:
            files = dict.fromkeys(report.wheel for report in reports)
            rebuild.succeed(
                [LocalWheel(**dict(each), path=self.output / each.filename) for each in files],
                reports,
            )
