"""Finds, before anything is compiled, what would stop this job or a later one of its build."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from allwheel._driver.protocol import missing_from_source
from allwheel._errors import BuildError
from allwheel._model.options import Configuration, Options, split_words
from allwheel._model.target import Target
from allwheel._runners.base import Request, Runner
from allwheel._source.project import Project

_FILE_FLAGS = ("-r", "-c", "--requirement", "--constraint")


def check_ahead(
    project: Project, runner: Runner, own: Request, later: Mapping[Target, Configuration]
) -> None:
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
    """Those within the source."""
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
