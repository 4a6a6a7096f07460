"""What the published wheel's files, libraries and tags mean for ours."""

import subprocess
import zipfile
from pathlib import Path

import pytest

from allwheel._model.options import Configuration, Options
from allwheel._model.target import Target
from allwheel._pipeline.inputs import Job
from allwheel._pipeline.published import following_published, with_readable_reference
from allwheel._wheel.comparison import WheelFacts, compare
from support.needs import need

PLAIN = Configuration(Options())


def wheel_of(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def job_with(wheel, configuration=PLAIN):
    return Job(
        Path("source"), configuration, Target("3.11", "x86_64"), levels=None, reference=wheel
    )


def following(configuration, wheel):
    return following_published(job_with(wheel, configuration)).configuration


def test_a_library_that_it_leaves_to_the_machine_is_installed_and_not_copied_in(tmp_path):
    def link(name, *needed):
        command = [
            need("cc"),
            "-shared",
            f"-Wl,-soname,{name},--no-as-needed",
            *needed,
            "-xc",
            "/dev/null",
            "-o",
            name,
        ]
        subprocess.run(command, cwd=tmp_path, check=True)
        return (tmp_path / name).read_bytes()

    libraries = {
        name: link(name) for name in ("libodbc.so.2", "libz.so.1", "libyaml.so.0", "libother.so.1")
    }
    files = {"tiny.so": link("tiny.so", *libraries), "tiny/libyaml.so.0": libraries["libyaml.so.0"]}
    wheel = wheel_of(tmp_path / "published.whl", files)
    followed = following(PLAIN, wheel)
    assert (followed.found_system_packages, followed.options.exclude_libraries) == (
        ("unixodbc", "zlib"),
        ("libodbc.so.2",),
    )
    given = Configuration(Options(system_packages=("a",), exclude_libraries=("libb.so",)))
    assert following(given, wheel) == given
    cleared = Configuration(Options(), cleared=("system-packages", "exclude-libraries"))
    assert following(cleared, wheel) == cleared
    # What was only copied in is not compiled again, and so needs no zlib headers.
    wheel_of(wheel, {"tiny.libs/libcopy.so": link("libcopy.so", "libz.so.1")})
    assert following(PLAIN, wheel) == PLAIN


def test_a_wheel_that_cannot_be_read_is_put_aside_with_a_finding(tmp_path):
    wheel = wheel_of(tmp_path / "published.whl", {"a.py": "sound" * 100})
    assert with_readable_reference(job_with(wheel), 500) == job_with(wheel)
    too_large = with_readable_reference(job_with(wheel), 499)
    wheel.write_bytes(wheel.read_bytes().replace(b"sound", b"wrong", 1))
    for job in (too_large, with_readable_reference(job_with(wheel), 500)):
        assert (job.reference, [each.code for each in job.findings]) == (
            None,
            ["reference-unusable"],
        )


def differences(folder, ours, theirs, tags=("cp312-cp312-manylinux_2_28",) * 2):
    wheels = []
    for side, files, tag in zip(("ours", "theirs"), (ours, theirs), tags, strict=True):
        (folder / side).mkdir()
        wheels.append(WheelFacts.read(wheel_of(folder / side / f"t-1-{tag}_x86_64.whl", files)))
    return [(each.code, each.subject) for each in compare(*wheels)]


METADATA, ELF = "t-1.dist-info/METADATA", "\x7fELF"


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (
            {"t.libs/liba-0123abcd.so.3.9": ELF},
            {"t.libs/liba-4567abcd.so.3.14": ELF},
            [("library-version", "liba.so")],
        ),
        ({"t.libs/liba-0123abcd.so.3": f"{ELF}a"}, {"t.libs/liba-4567abcd.so.3": f"{ELF}b"}, []),
        ({"t.libs/libgomp-0123abcd.so.1": ELF}, {}, [("library-differs", "libgomp.so")]),
        ({"t/a.json": "1"}, {"t-1.data/platlib/t/a.json": "2"}, [("file-differs", "t/a.json")]),
        ({}, {"t-1.dist-info/licenses/COPYING": ""}, [("missing-file", "dist-info/COPYING")]),
        (
            {METADATA: "Requires-Dist: A_b >=1\n"},
            {METADATA: "Name: t\nRequires-Dist: a-b>=1\n"},
            [],
        ),
        ({METADATA: ""}, {METADATA: "Requires-Dist: b<2\n"}, [("metadata-differs", "b<2")]),
    ],
)
def test_files_and_metadata_are_compared(tmp_path, ours, theirs, expected):
    assert differences(tmp_path, ours, theirs) == expected


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("cp312-cp312-manylinux_2_34", "cp312-cp312-manylinux_2_28", ["newer-libc"]),
        (
            "cp312-cp312-manylinux_2_28",
            "cp312-cp312-manylinux2014_x86_64.manylinux_2_28",
            ["newer-libc"],
        ),
        (
            "cp312-cp312-manylinux_2_17_x86_64.manylinux_2_28",
            "cp312-cp312-manylinux1_x86_64.manylinux_2_5",
            [],
        ),
        ("cp312-cp312-manylinux_2_28", "cp39-abi3-manylinux_2_28", ["tag-differs"]),
        ("cp312-cp312-manylinux_2_28", "cp312-cp312-linux", []),
    ],
)
def test_tags_are_compared(tmp_path, ours, theirs, expected):
    assert [code for code, _ in differences(tmp_path, {}, {}, (ours, theirs))] == expected
