"""An archive gives the files that were packed, or a message."""

import gzip
import io
import random
import shutil
import tarfile
import zipfile

import pytest

from allwheel._errors import InputError, TooLargeError
from allwheel._model.settings import SourceLimits
from allwheel._source.archive.unpacking import unpack

FILES = {
    "setup.py": b"setup()",
    "pkg/table.bin": random.Random(1).randbytes(300),
    "pkg/last.txt": b"last",
}


def archive_of(kind, files=FILES):
    data = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(fileobj=data, mode=f"w:{kind}") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def unpacked(tmp_path, data, **arguments):
    shutil.rmtree(tmp_path / "out", ignore_errors=True)
    (tmp_path / "archive").write_bytes(data)
    root = unpack(tmp_path / "archive", tmp_path / "out", **arguments)
    return {
        str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("kind", ["gz", "xz", "bz2", "zip"])
def test_no_flipped_byte_gives_other_files(tmp_path, kind):
    data = archive_of(kind)
    for place in [*range(0, len(data), 5), *range(len(data) - 12, len(data))]:
        try:
            files = unpacked(
                tmp_path, data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]
            )
        except InputError:
            continue
        assert files == FILES, place


@pytest.mark.parametrize("kind", ["gz", "xz", "bz2", "zip"])
@pytest.mark.parametrize("kept", [20, 300, -3])
def test_a_cut_anywhere_is_called_damage(tmp_path, kind, kept):
    with pytest.raises(InputError, match="damaged or cut short"):
        unpacked(tmp_path, archive_of(kind)[:kept])


def test_a_plain_tar_does_not_end_at_a_broken_or_missing_header(tmp_path):
    data = archive_of("")
    for damaged in (data[:1024], data[:1024] + b"?" + data[1025:]):
        with pytest.raises(InputError, match="damaged or cut short"):
            unpacked(tmp_path, damaged)


def test_only_gzip_may_leave_out_the_end_mark(tmp_path):
    data = archive_of("", {"setup.py": b"1"})[:1024]
    assert unpacked(tmp_path, gzip.compress(data)) == {"setup.py": b"1"}
    with pytest.raises(InputError, match="damaged or cut short"):
        unpacked(tmp_path, gzip.compress(data + b"?" * 512))


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        (tarfile.XHDTYPE, 2**30),
        (tarfile.GNUTYPE_LONGNAME, 2**30),
        (tarfile.XHDTYPE, -1024),
        (tarfile.REGTYPE, -512),
    ],
)
def test_a_header_of_an_impossible_size_is_refused(tmp_path, kind, size):
    member = tarfile.TarInfo("name")
    member.type, member.size = kind, size
    # Newer Pythons refuse a negative size themselves, which we report as damage.
    with pytest.raises(TooLargeError if size > 0 else InputError):
        unpacked(tmp_path, gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + archive_of("")))


def test_an_endless_chain_of_extended_headers_is_damage(tmp_path):
    member = tarfile.TarInfo("name")
    member.type = tarfile.XHDTYPE
    with pytest.raises(InputError, match="damaged or cut short"):
        unpacked(tmp_path, member.tobuf(tarfile.GNU_FORMAT) * 2000 + archive_of(""))


def test_a_file_may_be_larger_than_any_header(tmp_path):
    files = {"large.bin": bytes(5 * 2**20), "long" * 60: b"after"}
    assert unpacked(tmp_path, archive_of("gz", files)) == files


@pytest.mark.parametrize("kind", ["gz", "xz", "bz2", "zip", ""])
@pytest.mark.parametrize("after", [b"\0" * 512, b"a signature that follows the archive"])
def test_bytes_after_a_whole_archive_do_no_harm(tmp_path, kind, after):
    assert unpacked(tmp_path, archive_of(kind) + after) == FILES


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_that_does_not_state_its_names_encoding(tmp_path, encoding):
    written = "données".encode(encoding)
    data = archive_of("zip", {"x" * len(written): b"1", "├⌐": b"2"}).replace(
        b"x" * len(written), written
    )
    assert unpacked(tmp_path, data) == {"données": b"1", "├⌐": b"2"}


def test_a_limit_names_what_is_large(tmp_path):
    files = {
        "fast/setup.py": b"",
        **{f"fast/data/raw/{n}": b"1" for n in range(3)},
        "fast/film.mp4": b"1" * 5000,
    }
    with pytest.raises(
        TooLargeError, match=r"largest parts are 'film.mp4' \(5.0 kB\), 'data/raw' \(3 bytes\)"
    ):
        unpacked(tmp_path, archive_of("gz", files), limits=SourceLimits(unpacked_bytes=100))
    with pytest.raises(TooLargeError, match=r"most are in 'data/raw' \(3\)"):
        unpacked(tmp_path, archive_of("gz", files), limits=SourceLimits(files=3))
