"""What the user has set that a job does not follow, so that the log and the summary can name it."""

import re
from collections.abc import Collection

from allwheel._cpu.levels import in_order
from allwheel._driver.protocol import FOLLOWED_PIP_VARIABLES
from allwheel._model.target import Target
from allwheel._pipeline.advice import host_advice
from allwheel._runners.base import Request
from allwheel._runners.container.runner import resolve_image
from allwheel._source.project import Project

_PIP_ASSIGNMENT = re.compile(r"(?<![^\s;])(PIP_[A-Z_]+)=")


def ignored_settings(
    project: Project, request: Request, image: str | None, targets: Collection[Target]
) -> dict[str, str]:
    """Each with its reason. `image` is None on the host, and `targets` are those of the whole build."""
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
    wanted = project.cibuildwheel_image(target)
    if image is None:
        images = {"image": options.image, target.image_key: wanted}
        ignored |= {
            name: "the host runner uses no image" for name, value in images.items() if value
        }
        if options.system_packages:
            advice = host_advice(list(options.system_packages))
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
