"""A job's wheel: assembled from what the runner handed over, or taken from an earlier job."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from allwheel._driver.protocol import Facts, FloorRule
from allwheel._errors import InputError
from allwheel._model.manifest import Manifest, read_manifest
from allwheel._model.settings import BuilderSettings
from allwheel._pipeline.floor import is_allowed
from allwheel._runners.base import Request
from allwheel._source.project import Project
from allwheel._source.selection import LevelChoice
from allwheel._wheel.assemble import assemble, write_symbols
from allwheel._wheel.handover import Handover, open_handover, unusable


@dataclass(frozen=True)
class Product:
    wheel: Path
    manifest: Manifest
    facts: Facts | None = None
    symbols: Path | None = None


def built_earlier(wheel: Path, levels: LevelChoice) -> Product:
    with zipfile.ZipFile(wheel) as archive:
        manifest = read_manifest(archive)
    if not manifest or not set(manifest.levels) <= {level.name for level in levels.shipped}:
        raise InputError(f"{wheel.name} was not built for this job's levels. Build it again.")
    return Product(wheel, manifest)


def assembled(
    path: Path,
    project: Project,
    request: Request,
    settings: BuilderSettings,
    *,
    levels: LevelChoice,
    rule: FloorRule | None,
    build_tag: str | None,
) -> Product:
    with request.monitor.running("assemble"), open_handover(path, settings.wheel_limit) as handover:
        manifest = _manifest(handover, levels, rule)
        expected = (project.name, project.version)
        wheel = assemble(
            handover, manifest, request.workdir, target=request.target, build_tag=build_tag, expected=expected
        )
        product = Product(wheel, manifest, handover.facts, write_symbols(handover, wheel))
    path.unlink()
    return product


def _manifest(handover: Handover, choice: LevelChoice, rule: FloorRule | None) -> Manifest:
    levels = [level.name for level in choice.shipped if level.name in handover.facts.flags]
    floor = handover.facts.floor
    if floor and not is_allowed(floor, rule):
        raise unusable("it starts at a higher level than it may")
    lowest = floor.level if floor else choice.shipped[0].name
    if levels != list(handover.facts.flags) or levels[0] != lowest:
        raise unusable("it has other levels than were asked for")
    for binary in handover.facts.binaries:
        is_whole = binary.level in levels and list(binary.variants) in ([], levels)
        if not is_whole or not {binary.path, *binary.variants.values()} <= handover.files.keys():
            raise unusable(f"it lacks a part of {binary.path!r}")
    not_run = [level.name for level in choice.untested]
    return Manifest(levels=levels, levels_not_run=not_run, floor=floor, binaries=handover.facts.binaries)


def place_file(file: Path, output: Path) -> Path:
    """No half-written file ever has the final name."""
    return Path(shutil.move(file, output / f".{file.name}.part")).replace(output / file.name)
