"""Archives as people really pack them, and hostile ones."""

import io
import os
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allwheel._errors import InputError, TooLargeError
from allwheel._model.settings import SourceLimits
from allwheel._source.archive.unpacking import unpack


def tar(path, *entries):
    """Each entry is a name, or a name with a link's type and target."""
    with tarfile.open(path, "w:gz") as archive:
        for entry in entries:
            member = tarfile.TarInfo(entry if isinstance(entry, str) else entry[0])
            if isinstance(entry, str):
                member.size, member.mode = 2, 0o755 if entry.endswith(".sh") else 0o644
            else:
                member.type, member.linkname = entry[1:]
            archive.addfile(member, io.BytesIO(b"hi"))
    return path


def listing(root):
    return {
        str(path.relative_to(root)): os.access(path, os.X_OK)
        for path in root.rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("prefix", ["", "./", "project/", "a/b/"])
def test_enclosing_folders_and_litter_make_no_difference_and_run_bits_survive(tmp_path, prefix):
    names = [f"{prefix}{name}" for name in ("setup.py", "._setup.py", "ci/run.sh", ".DS_Store")] + [
        "__MACOSX/._x"
    ]
    with zipfile.ZipFile(tmp_path / "source.zip", "w") as archive:
        for name in names:
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
            archive.writestr(member, "hi")
    for archive in (tmp_path / "source.zip", tar(tmp_path / "source.tgz", *names)):
        assert listing(unpack(archive, tmp_path / archive.suffix)) == {
            "setup.py": False,
            "ci/run.sh": True,
        }


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("../out", "leaves the archive"),
        ("/out", "leaves the archive"),
        (("link", tarfile.SYMTYPE, "../out"), "points outside the source"),
        (("link", tarfile.SYMTYPE, "/etc"), "points outside the source"),
        (("link", tarfile.LNKTYPE, "../out"), "leaves the archive"),
        (("pipe", tarfile.FIFOTYPE, ""), "device or a pipe"),
        ("setup.py/inside", "contradict each other"),
    ],
)
def test_a_hostile_entry_is_refused(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        unpack(tar(tmp_path / "source.tgz", "setup.py", entry), tmp_path / "source")


@pytest.mark.parametrize("limits", [SourceLimits(files=2), SourceLimits(unpacked_bytes=5)])
def test_limits(tmp_path, limits):
    with pytest.raises(TooLargeError, match="ALLWHEEL_MAX_UNPACKED"):
        unpack(tar(tmp_path / "source.tgz", "a", "b", "c"), tmp_path / "source", limits)


def test_a_download_that_was_cut_short_is_named(tmp_path):
    archive = tar(tmp_path / "source.tgz", *(f"file{number}" for number in range(2000)))
    archive.write_bytes(archive.read_bytes()[:4000])
    with pytest.raises(InputError, match="damaged or cut short"):
        unpack(archive, tmp_path / "source")


PATHS = st.lists(st.sampled_from(["a", "b", "..", "."]), min_size=1, max_size=3).map("/".join)


@given(
    st.lists(
        PATHS | st.tuples(PATHS, st.sampled_from([tarfile.SYMTYPE, tarfile.LNKTYPE]), PATHS),
        max_size=5,
    )
)
def test_nothing_is_ever_written_or_left_pointing_outside(entries):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with suppress(InputError):
            root = unpack(tar(folder / "source.tgz", *entries), folder / "jail/source")
            assert all(
                Path(os.path.realpath(path)).is_relative_to(root) for path in root.rglob("*")
            )
        assert {path.name for path in (*folder.iterdir(), *folder.glob("jail/*"))} == {
            "source.tgz",
            "jail",
            "source",
        }
