"""Helpers for tests that use a container engine."""

import os
import shutil
import subprocess

from support.projects import write_files


def labelled(engine, label):
    """The ids of the containers and images that have this label."""
    listings = (
        [engine, kind, "--all", "--quiet", f"--filter=label={label}"] for kind in ("ps", "images")
    )
    return [
        each
        for listing in listings
        for each in subprocess.check_output(listing, text=True, timeout=120).split()
    ]


def wrap(monkeypatch, folder, name, script, *, around=None):
    """Puts first on PATH a program that runs a shell script, and then the real one ($real)."""
    real = shutil.which(around or name)
    (
        write_files(folder, {name: f'#!/bin/sh\nreal={real}\n{script}\nexec $real "$@"\n'}) / name
    ).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
