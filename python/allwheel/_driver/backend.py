"""The in-tree backend through which cibuildwheel runs the driver. Its "wheel" is the handover."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    package = Path.cwd()
    places = json.loads((package / "places.json").read_bytes())
    toolbox = Path(places["toolbox"])
    # The source arrives inside this package, where no tool of cibuildwheel's can import from it,
    # and now takes the place that projects expect.
    arrived = Path(shutil.move(package, toolbox.with_name("arrived")))
    (arrived / "toolbox").rename(toolbox)
    for path in (arrived / "source").iterdir():
        shutil.move(path, places["project"])
    subprocess.run(
        [sys.executable, "-I", toolbox / "run.py", "build"], cwd=toolbox.parent, check=True
    )
    shutil.move(places["handover"], Path(wheel_directory, places["result"]))
    return str(places["result"])
