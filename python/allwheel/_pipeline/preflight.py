"""Checks before anything is compiled: what would stop a build, and what it would not follow."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise

from allwheel._cpu.levels import in_order
from allwheel._driver.protocol import FOLLOWED_PIP_VARIABLES, missing_from_source
from allwheel._errors import BuildError
from allwheel._model.options import Configuration, Options, split_words
from allwheel._model.target import Target
from allwheel._pipeline.advice import host_advice
from allwheel._runners.base import Request, Runner
from allwheel._runners.container.runner import resolve_image
from allwheel._source.project import Project

_FILE_FLAGS = ("-r", "-c", "--requirement", "--constraint")
_PIP_ASSIGNMENT = re.compile(r"(?<![^\s;])(PIP_[A-Z_]+)=")


def check_ahead(
    project: Project, runner: Runner, own: Request, later: Mapping[Target, Configuration]
) -> None:
    """Raises what would stop this job, or a later one of its build."""
    for target, configuration in {own.target: own.configuration, **later}.items():
        runner.require_target(target)
        _require_test_files(project, configuration)
    for target, configuration in later.items():
        # A session opens only if the runner has the target's image and Python.
        with runner.session(
            replace(own, target=target, configuration=configuration, project_name=None)
        ):
            pass


def _require_test_files(project: Project, configuration: Configuration) -> None:
    options = configuration.options
    if options.before_all or options.before_build or options.before_test:
        # These may make the files. The driver looks again once the first two have run.
        return
    named = {"test-sources": options.test_sources, "test-requires": _requirement_files(options)}
    for option, names in named.items():
        if project.is_sdist and option in configuration.inherited_commands:
            # It gives way to the found tests.
            continue
        for name in names:
            if not os.path.lexists(project.root / name):
                raise BuildError(missing_from_source(option, name), stage="prepare")


def _requirement_files(options: Options) -> list[str]:
    """The files within the source that test-requires names, as with -r."""
    words = [
        word
        for each in options.test_requires
        for word in (split_words(each) if each[0] == "-" else [each])
    ]
    names = (name for flag, name in pairwise(words) if flag in _FILE_FLAGS)
    paths = (
        name.replace("{project}", ".").replace("{package}", options.package_dir or ".")
        for name in names
    )
    return [os.path.normpath(path) for path in paths if not re.search(r"^/|\.\.|[:{$]", path)]


def ignored_settings(
    project: Project, request: Request, image: str | None, targets: Collection[Target]
) -> dict[str, str]:
    """What the user has set and the job does not follow, each with its reason.

    `image` is None on the host, and `targets` are those of the whole build.
    """
    configuration, target = request.configuration, request.target
    options, archs = configuration.options, {each.arch for each in targets}
    ignored = dict.fromkeys(
        project.unread_tables, f"the package being built is in {project.package_dir}"
    )
    ignored |= configuration.not_followed
    for level in in_order(options.levels):
        if level.arch not in archs:
            ignored[f"level {level.name}"] = (
                f"{level.arch} is not being built; add it to the option archs"
            )
    for name in _PIP_ASSIGNMENT.findall(options.environment):
        if name not in FOLLOWED_PIP_VARIABLES:
            ignored[name] = (
                "uv installs the requirements, so only the project's own pip commands see this"
            )
    has_own_command = (
        options.test_command and "test-command" not in configuration.inherited_commands
    )
    if options.accept_failure and (has_own_command or not options.find_tests):
        ignored["accept-failure"] = "it is only for tests that are found, and none are looked for"
    if options.reorder_math and not (options.tune or "reorder-math" in options.tuning):
        ignored["reorder-math"] = "it only lets tune try that, and tune is off"
    if options.tune_percent and not options.tune:
        ignored["tune-percent"] = "it only limits tune, and tune is off"
    wanted = configuration.cibuildwheel_image or project.cibuildwheel_image(target)
    if image is None:
        images = {"image": options.image, target.image_key: wanted}
        ignored |= {
            name: "the host runner uses no image" for name, value in images.items() if value
        }
        if options.system_packages:
            advice = host_advice(options.system_packages)
            ignored["system-packages"] = (
                f"the host runner installs nothing. {advice} if they are missing"
            )
        if options.before_all and not configuration.before_all_was_given:
            ignored["before-all"] = (
                "the host runner skips the project's before-all, which would change this machine; "
                "pass it as --before-all to run it"
            )
    elif wanted and resolve_image(wanted, target.arch) != image:
        ignored[target.image_key] = f"{image} was chosen instead"
    return ignored
