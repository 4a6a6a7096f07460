"""Real pip and uv, with none of this machine's index settings."""

import os
import subprocess
import sys

import uv

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", "--no-cache-dir"]
UV = [uv.find_uv_bin(), "--no-cache"]
INSTALLERS = {"pip": [*PIP, "install"], "uv": [*UV, "pip", "install", "--python", sys.executable]}


def run(command, folder):
    clean = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "PIP_CONFIG_FILE": os.devnull,
        "UV_NO_SYSTEM_CONFIG": "1",
    }
    return subprocess.run(
        command, cwd=folder, env=clean, capture_output=True, text=True, check=False
    )
