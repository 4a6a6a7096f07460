import ast
import os
import subprocess
import sys
import tomllib

import pytest

from allwheel._errors import InputError, TooLargeError
from allwheel._kit.bare_sources import packaging_for
from allwheel._source.project import is_bare
from support.needs import need
from support.projects import c_module, write_files

MODULE = "PYBIND11_MODULE(fast, m) {}"


def write_packaging(folder, name, version):
    write_files(folder, packaging_for(folder, name, version))


def modules_of(folder, files):
    write_packaging(write_files(folder, files), "fast", "1.0")
    (line,) = (
        line
        for line in (folder / "setup.py").read_text().splitlines()
        if line.startswith("MODULES = ")
    )
    return ast.literal_eval(line.removeprefix("MODULES = "))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["fast.cpp"], True),
        (["src/deep/fast.c", "README.md"], True),
        (["fast.h", "fast.py"], False),
        ([".hidden/fast.cpp"], False),
        (["fast.cpp", "setup.py"], False),
        (["fast.cpp", "pyproject.toml"], False),
        (["src/fast.cpp", "bindings/python/setup.py"], False),
    ],
)
def test_what_is_a_bundle(tmp_path, names, expected):
    assert is_bare(write_files(tmp_path, dict.fromkeys(names, ""))) == expected


def test_the_name_and_version_are_static_and_allwheel_is_not_required(tmp_path):
    write_packaging(write_files(tmp_path, {"a.cpp": MODULE}), "Fast_Things", "1.0-RC1")
    pyproject = tomllib.loads((tmp_path / "pyproject.toml").read_text())
    assert pyproject["project"] == {"name": "fast-things", "version": "1.0rc1", "dependencies": []}
    assert "allwheel" not in str(pyproject)


def test_each_module_gets_the_shared_sources(tmp_path):
    shared = 'src/it\'s "é".cc'
    files = {
        "a.cpp": f'#include "src/../part.cpp"\n{MODULE}',
        "b.c": c_module("plain"),
        "part.cpp": "",
        shared: """
            // PYBIND11_MODULE(no, m)
            /* PYBIND11_MODULE(no, m) */ char quote = '"', *text = "PYBIND11_MODULE(no, m)";
            """,
    }
    assert modules_of(tmp_path, files) == {"fast": ["a.cpp", shared], "plain": ["b.c", shared]}


def test_a_source_saved_on_windows_reads_the_same(tmp_path):
    source = b"\xef\xbb\xbfPYBIND11_MODULE(\r\n  fast, m) {} // \xe9\r\n"
    assert modules_of(tmp_path, {"a.cpp": source}) == {"fast": ["a.cpp"]}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.cpp": "int main() {}"}, "No source file defines a Python module"),
        ({"a.cpp": '/* "' * 100_000}, "No source"),
        (
            {"a.cpp": MODULE, "old/a.cpp": MODULE},
            "Both 'a.cpp' and 'old/a.cpp' define the module 'fast'",
        ),
        ({"a.cpp": MODULE.encode("utf-16")}, "Save it as UTF-8"),
        ({"a.cpp": MODULE, "setup.py/x": ""}, "setup.py is a folder"),
    ],
)
def test_wrong_sources_are_refused(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        modules_of(tmp_path, files)


@pytest.mark.parametrize(("name", "version"), [('a"\n[x]', "1"), ("fast", "latest")])
def test_a_wrong_name_or_version_is_refused(tmp_path, name, version):
    with pytest.raises(InputError, match="name or version is not valid"):
        write_packaging(write_files(tmp_path, {"a.cpp": MODULE}), name, version)


def test_a_huge_source_is_refused(tmp_path):
    os.truncate(write_files(tmp_path, {"a.cpp": MODULE}) / "a.cpp", 2**27)
    with pytest.raises(TooLargeError, match="64 MB"):
        write_packaging(tmp_path, "fast", "1")


@pytest.mark.slow
@pytest.mark.parametrize(("c", "cpp"), [("gcc", "g++"), ("clang", "clang++")])
def test_c_and_cpp_build_together(tmp_path, c, cpp):
    files = {
        "plain.c": c_module("plain", code='#include "word.h"', level="word()"),
        "include/word.h": "const char* word(void);",
        "src/word.cpp": (
            'inline constexpr char text[] = "two";\nextern "C" const char* word() { return text; }'
        ),
    }
    modules_of(tmp_path, files)
    environment = {**os.environ, "CC": need(c), "CXX": need(cpp)}
    subprocess.run(
        [sys.executable, "setup.py", "build_ext", "--inplace"],
        cwd=tmp_path,
        env=environment,
        check=True,
    )
    script = "import plain; print(plain.level())"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"two\n"
