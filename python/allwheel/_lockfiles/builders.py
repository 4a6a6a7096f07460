"""The two places where a file's packages are built."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from allwheel._api.builds import Build, GroupRequest, Wheel
from allwheel._client.client import Client
from allwheel._client.connection import RefusalError
from allwheel._client.references import submit_with_references
from allwheel._cpu.levels import this_cpu
from allwheel._errors import BuildError, InputError, ProjectImageError
from allwheel._lockfiles.application import Progress
from allwheel._lockfiles.entries import LocalWheel
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._lockfiles.whole_file import Say
from allwheel._model.settings import SourceLimits, load_settings
from allwheel._model.target import this_python
from allwheel._pipeline.local_build import build_locally, require_writable
from allwheel._runners import choose_runner

_Result = TypeVar("_Result")


@dataclass
class FarmBuilder:
    client: Client
    say: Say
    wait: Callable[[Build], Build]
    on_built: Callable[[Build], object]
    runner: str
    progress: Progress
    index_url: str | None = None

    def get_ready(self) -> Sequence[str]:
        self._when_there_is_room(self.client.check_upload)
        return self.client.archs()

    def source_limits(self) -> SourceLimits:
        return self.client.upload_terms().capabilities.source_limits

    def default_pythons(self) -> Sequence[str]:
        return self.client.upload_terms().pythons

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
        request = GroupRequest(
            name=name,
            key=hashlib.sha256(json.dumps([name, identity]).encode()).hexdigest(),
            build_ids=build_ids,
            not_sent=[each.title for each in rebuilds if each.result == "failed"],
            skipped=sum(each.result == "skipped" for each in rebuilds),
        )
        try:
            self.say(f"All of its builds: {self.client.make_group(request).url}")
        except RefusalError as error:
            self.say(
                f"The dashboard shows these builds one by one, as the farm made no group: {error}"
            )

    def finish(self, rebuild: Rebuild, heading: str) -> None:
        assert rebuild.build_id
        build = self.client.build(rebuild.build_id)
        self.say(f"{heading}: {build.url}")
        build = self.wait(build)
        # The farm's public address, which may not be the one that this client uses.
        self.index_url = f"{build.url.removesuffix(f'/builds/{build.id}')}/simple/"
        if any(wheel.yanked for wheel in build.wheels):
            rebuild.wheels = build.wheels
            rebuild.fail(
                f"The wheels of build {build.id} were yanked. Pass --rebuild to make new ones."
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
        """A long file can have more packages than a token may queue."""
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
    runner: str
    output: Path
    say: Say
    progress: Progress
    index_url = None

    def get_ready(self) -> Sequence[str]:
        require_writable(self.output)
        choose_runner(self.runner, load_settings())
        return [this_cpu().arch]

    def source_limits(self) -> SourceLimits:
        return load_settings().source_limits

    def default_pythons(self) -> Sequence[str]:
        return [this_python()]

    def wheel_of(self, rebuild: Rebuild, scratch: Path) -> Path:
        return self.output / rebuild.wheels[0].filename

    def start(self, rebuild: Rebuild) -> None:
        """There is no queue to join."""

    def gather(self, path: Path, given: Mapping[str, Any], rebuilds: Sequence[Rebuild]) -> None:
        """There is no dashboard to show them."""

    def finish(self, rebuild: Rebuild, heading: str) -> None:
        self.say(heading)
        source = str(rebuild.sdist)
        try:
            with self.progress() as listener:
                reports = build_locally(
                    source,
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
