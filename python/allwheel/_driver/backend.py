"""The in-tree build backend through which cibuildwheel runs the driver. The "wheel" that it returns is the bundle."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path

BUNDLE_NAME = "bundle-0-py3-none-linux_any.whl"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    package = Path.cwd()
    plan = json.loads((package / "kit" / "plan.json").read_bytes())
    root, project = Path(plan["root"]), Path(plan["project_folder"])
    # The source arrives inside this package, where no tool of cibuildwheel's can import from it, and now takes
    # the place that projects expect.
    arrived = Path(shutil.move(package, root / "arrived"))
    (arrived / "kit").rename(root / "kit")
    for path in (arrived / "source").iterdir():
        shutil.move(path, project)
    subprocess.run([sys.executable, "-I", root / "kit" / "run.py", "build"], cwd=root, check=True)
    shutil.move(root / "bundle.zip", Path(wheel_directory, BUNDLE_NAME))
    return BUNDLE_NAME
