"""Makes a release's source distribution."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from allwheel._errors import AllwheelError, InputError
from allwheel._model.settings import load_settings
from allwheel._release.folder import ReleaseFolder
from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing.contents import Purpose
from allwheel._source.packing.folder import pack_source
from allwheel._source.project import Project

_WITHOUT = "--no-sdist makes a release without one."


def make_sdist(project: Project, given: Mapping[str, Any], folder: ReleaseFolder) -> None:
    """Builds it on this machine, from a copy of the files that `allwheel submit` would send."""
    with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
        try:
            packed = pack_source(str(project.root), Path(scratch), given, str, Purpose.UPLOAD)
        except InputError as error:
            raise InputError(
                f"A source distribution takes the files that 'submit' would. {error} {_WITHOUT}",
                code=error.code,
            ) from None

        def make(output: Path) -> None:
            root = project.root
            # Meson makes its archive from git's last commit, which a copy does not have.
            if project.build_system["build-backend"] != "mesonpy":
                limits = load_settings().source_limits
                root = unpack(packed.archive, Path(scratch, "copy"), limits, project.package_dir)
            command = [sys.executable, "-P", "-m", "build", "--sdist", f"--outdir={output}"]
            if subprocess.call(command, cwd=root / project.package_dir, stdout=sys.stderr):
                raise AllwheelError(
                    f"The source distribution did not build; its log is above. {_WITHOUT}"
                )

        # The backend runs on this machine, and may read any variable.
        inputs = [
            project.package_dir,
            packed.contents and packed.contents.packed,
            sorted(os.environ.items()),
        ]
        folder.step(lambda: inputs, make)
