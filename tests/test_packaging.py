"""Allwheel's own wheel."""

import subprocess
import zipfile
from pathlib import Path

import pytest
import uv

REPOSITORY = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_holds_every_source_file(tmp_path):
    subprocess.run(
        [uv.find_uv_bin(), "build", "-q", "--wheel", "--out-dir", tmp_path, REPOSITORY], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected = {
        f"{prefix}{path.relative_to(REPOSITORY / folder)}"
        for folder, prefix in {
            "python": "",
            "service": "",
            "workers": "",
            "csrc": "allwheel/csrc/",
        }.items()
        for path in (REPOSITORY / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert shipped == expected
