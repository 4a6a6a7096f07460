"""What the published wheel's libraries mean for ours."""

import subprocess
import zipfile
from pathlib import Path

import pytest

from allwheel._model.options import Configuration, Options
from allwheel._pipeline.published_libraries import following_published, newer_libc, older_libraries
from support.needs import need

PLAIN = Configuration(Options())


def wheel_of(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_a_library_that_it_leaves_to_the_machine_is_installed_and_not_copied_in(tmp_path):
    def link(name, *needed):
        command = [need("cc"), "-shared", f"-Wl,-soname,{name},--no-as-needed", *needed, "-xc", "/dev/null", "-o", name]
        subprocess.run(command, cwd=tmp_path, check=True)
        return (tmp_path / name).read_bytes()

    libraries = {name: link(name) for name in ("libodbc.so.2", "libz.so.1", "libyaml.so.0", "libother.so.1")}
    files = {"tiny.so": link("tiny.so", *libraries), "tiny/libyaml.so.0": libraries["libyaml.so.0"]}
    wheel = wheel_of(tmp_path / "published.whl", files)
    followed = following_published(PLAIN, wheel, "x86_64", 2**20)
    assert (followed.found_system_packages, followed.options.exclude_libraries) == (
        ("unixodbc", "zlib"),
        ("libodbc.so.2",),
    )
    given = Configuration(Options(system_packages=("a",), exclude_libraries=("libb.so",)))
    assert following_published(given, wheel, "x86_64", 2**20) == given
    cleared = Configuration(Options(), cleared=("system-packages", "exclude-libraries"))
    assert following_published(cleared, wheel, "x86_64", 2**20) == cleared
    # What was only copied in is not compiled again, and so needs no zlib headers.
    wheel_of(wheel, {"tiny.libs/libcopy.so": link("libcopy.so", "libz.so.1")})
    assert following_published(PLAIN, wheel, "x86_64", 2**20) == PLAIN
    wheel.write_bytes(b"damaged")
    assert following_published(PLAIN, wheel, "x86_64", 2**20) == PLAIN


def test_an_older_library_is_a_warning(tmp_path):
    ours = wheel_of(tmp_path / "a.whl", {"t.libs/liba-0123abcd.so.3.9.1": "", "t.libs/libb-0123abcd.so.2": ""})
    theirs = wheel_of(tmp_path / "b.whl", {"t.libs/liba-4567abcd.so.3.14": "", "t.libs/libb-4567abcd.so.1.9": ""})
    (warning,) = older_libraries(ours, theirs)
    assert ": liba (3.9.1 against 3.14). " in warning
    assert older_libraries(ours, ours) == older_libraries(ours, None) == []


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ("manylinux_2_34", "manylinux_2_28", ["This wheel needs glibc 2.34, and the published one 2.28"]),
        (
            "manylinux_2_28",
            "manylinux2014_x86_64.manylinux_2_28",
            ["This wheel needs glibc 2.28, and the published one 2.17"],
        ),
        ("manylinux_2_17_x86_64.manylinux_2_28", "manylinux1_x86_64.manylinux_2_5", []),
        ("manylinux_2_28", "manylinux_2_28", []),
        ("manylinux_2_28", "linux", []),
    ],
)
def test_needing_a_newer_glibc_is_a_warning(ours, theirs, said):
    wheels = [Path(f"tiny-1.0-cp312-cp312-{tags}_x86_64.whl") for tags in (ours, theirs)]
    assert [warning.partition(", so")[0] for warning in newer_libc(*wheels)] == said
    assert newer_libc(wheels[0], None) == []
