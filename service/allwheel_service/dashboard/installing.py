"""The pip line above a release's files."""

from functools import lru_cache
from pathlib import Path

from allwheel._client.pip_line import has_dependencies, pip_line
from allwheel._client.resources import Wheel
from allwheel_service.farm import Farm
from allwheel_service.views import Views, wheel_row


def pip_line_for(farm: Farm, views: Views, wheel: Wheel) -> str:
    metadata = farm.store.path(wheel_row(views.session, wheel.filename).metadata_sha256)
    return pip_line(views.base_url, f"{wheel.project}=={wheel.version}", with_dependencies=_has_dependencies(metadata))


@lru_cache(maxsize=1024)
def _has_dependencies(metadata: Path) -> bool:
    return has_dependencies(metadata.read_bytes())
