"""The install commands above a build's or a version's files."""

from functools import lru_cache
from urllib.parse import quote

from allwheel._api.builds import Wheel
from allwheel._api.install_lines import has_dependencies, wheel_lines
from allwheel_service.db.rows import wheel_row
from allwheel_service.store import LostFileError, Store
from allwheel_service.views import Views


def install_lines(views: Views, wheel: Wheel, links_url: str | None = None) -> dict[str, str]:
    """The commands that install the wheels at `links_url`, of which `wheel` is one.

    By default, those are all of its version.
    """
    links_url = (
        links_url or f"{views.base_url}/projects/{wheel.project}/{quote(wheel.version)}/links"
    )
    metadata = wheel_row(views.session, wheel.filename).metadata_sha256
    try:
        with_dependencies = _has_dependencies(views.farm.store, metadata)
    except LostFileError:
        # These lines are right for a wheel without any, too.
        with_dependencies = True
    return wheel_lines(
        links_url, f"{wheel.project}=={wheel.version}", with_dependencies=with_dependencies
    )


@lru_cache(maxsize=1024)
def _has_dependencies(store: Store, metadata_sha256: str) -> bool:
    return has_dependencies(store.read(metadata_sha256))
