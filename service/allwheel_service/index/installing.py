"""The commands that install a build's or a version's wheels."""

from urllib.parse import quote

from sqlalchemy.orm import Session

from allwheel._api.builds import Wheel
from allwheel._api.install_lines import wheel_lines
from allwheel._model.target import Target
from allwheel_service.db.rows import wheel_row
from allwheel_service.index.dependencies import needs_of, private_wheels
from allwheel_service.store import LostFileError
from allwheel_service.views import Views


def install_lines(views: Views, wheel: Wheel, links_url: str | None = None) -> dict[str, str]:
    """The commands that install the wheels at `links_url`, of which `wheel` is one.

    By default, those are all of its version.
    """
    farm, row = views.farm, wheel_row(views.session, wheel.filename)

    def links_of(project: str, version: str) -> str:
        return f"{views.base_url}/projects/{project}/{quote(version)}/links"

    wanted = {f"{row.project}=={row.version}": links_url or links_of(row.project, row.version)}
    targets = [Target(job.python, job.arch) for job in row.build.jobs]
    try:
        needs = needs_of(farm, row, targets)
        # Unlike the reader's own session, this one knows every private name.
        with Session(views.session.connection()) as session:
            private = private_wheels(farm, session, row.project, needs, targets, views.may_read)
    except LostFileError:
        # Its dependencies are unknown, so none may be left to a public index.
        return wheel_lines(wanted, with_dependencies=False)
    for name, found in sorted(private.items()):
        if found:
            wanted[f"{name}=={found.version}"] = links_of(name, found.version)
        else:
            # The line then stops at its first step.
            wanted[name] = ""
    index = f"{views.base_url}/simple/" if farm.upstream else ""
    return wheel_lines(wanted, with_dependencies=bool(needs), index_url=index)
