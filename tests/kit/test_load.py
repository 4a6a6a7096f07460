"""Most modules here are plain C, which compiles a hundred times as fast as pybind11."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import allwheel
from allwheel._errors import InputError, UnavailableError
from allwheel._kit import cache
from allwheel._model.settings import BuilderSettings
from kit.builds import LEVELS, SOURCES, quick_compiler
from support.needs import need
from support.projects import c_module, write_files

pytestmark = pytest.mark.slow

LOAD = "import allwheel; print(allwheel.load('tiny', ['tiny.c']).level())"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """A folder with a module, an empty cache, and a compiler that counts its compiles and then runs
    `hook`.
    """
    compiler = f"""\
        #!/bin/sh
        case "$*" in --version) cat "{tmp_path}/version"; exit;; esac
        {need("c++")} "$@" || exit
        case "$*" in *-MD*)
            hook=$(cat "{tmp_path}/hook"); echo >> "{tmp_path}/compiles"; eval "$hook";; esac
        """
    source = c_module("tiny", code='#include "answer.h"', level="ANSWER")
    files = {"cxx": compiler, "version": "1", "compiles": "", "hook": "", "tiny.c": source}
    write_files(tmp_path, files)
    (tmp_path / "cxx").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CXX", str(tmp_path / "cxx"))
    monkeypatch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("ALLWHEEL_LEVEL", raising=False)
    set_answer("one")
    yield
    sys.modules.pop("tiny", None)


def set_answer(word, header="answer.h"):
    Path(header).parent.mkdir(exist_ok=True)
    Path(header).write_text(f'#define ANSWER "{word}"\n')


def answer(**keywords):
    return allwheel.load("tiny", ["tiny.c"], **keywords).level()


def compiles():
    return len(Path("compiles").read_text())


def start_load(**keywords):
    return subprocess.Popen(
        [sys.executable, "-c", LOAD], stdout=subprocess.PIPE, text=True, **keywords
    )


def test_a_second_load_compiles_nothing():
    module = allwheel.load("tiny", "tiny.c")
    Path("tiny.c").touch()
    assert allwheel.load("tiny", [Path("tiny.c")]) is module is sys.modules["tiny"]
    assert module.__name__ == module.__spec__.name == "tiny"
    assert (start_load().communicate()[0], compiles()) == ("one\n", 1)


def test_an_edited_header_gives_the_new_code_even_with_its_old_size_and_time():
    old, before = allwheel.load("tiny", ["tiny.c"]), Path("answer.h").stat()
    set_answer("two")
    os.utime("answer.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (answer(), old.level()) == ("two", "one")
    set_answer("one")
    assert (answer(), compiles()) == ("one", 2)


def test_an_edited_pybind11_module_gives_the_new_code(monkeypatch):
    monkeypatch.setenv("CXX", quick_compiler())
    source = """
        #include <pybind11/pybind11.h>
        enum class Colour { red = VALUE };
        PYBIND11_MODULE(tiny, m) {
          pybind11::enum_<Colour>(m, "Colour").value("red", Colour::red);
          m.def_submodule("inner").def("value", [] { return VALUE; });
        }
        """
    modules = []
    for value in "12":
        write_files(Path(), {"tiny.cpp": source.replace("VALUE", value)})
        modules.append(allwheel.load("tiny", ["tiny.cpp"], flags=["-O0"]))
    assert [(int(module.Colour.red), module.inner.value()) for module in modules] == [
        (1, 1),
        (2, 2),
    ]
    assert pickle.loads(pickle.dumps(modules[1].Colour.red)) == modules[1].Colour.red


def test_system_headers_and_odd_paths_are_followed():
    Path("answer.h").unlink()
    header = "a b#c$é/answer.h"
    for word in ("two", "six", "six"):
        set_answer(word, header)
        assert answer(flags=["-isystem", str(Path(header).parent)]) == word
    assert compiles() == 2


def test_a_new_header_that_hides_the_old_one_is_seen():
    Path("answer.h").unlink()
    set_answer("far", "include/answer.h")
    assert answer(include_dirs=["include"]) == "far"
    set_answer("near")
    assert answer(include_dirs=["include"]) == "near"


def test_flags_compiler_and_python_are_in_the_key(monkeypatch):
    answer()
    answer(flags=["-O1"])
    answer(link_flags=["-lm"])
    Path("version").write_text("2")
    answer()
    monkeypatch.setattr(sys, "version", "3.99")
    answer()
    monkeypatch.setenv("CPATH", "/elsewhere")
    answer()
    assert compiles() == 6


@pytest.mark.parametrize("flags", [[], ["-march=native"]])
def test_machines_share_a_build_only_if_it_is_not_native(monkeypatch, flags):
    answer(flags=flags)
    other = cache.this_cpu()._replace(model="Another model of the same level")
    monkeypatch.setattr(cache, "this_cpu", lambda: other)
    answer(flags=flags)
    assert compiles() == 1 + len(flags)


def test_it_compiles_for_this_cpu_under_the_ceiling(monkeypatch, capsys):
    write_files(
        Path(), {"answer.h": "#include <allwheel/cpu.h>\n#define ANSWER allwheel::compiled_level()"}
    )
    shutil.copy("tiny.c", "tiny.cpp")
    for ceiling, expected in {"": LEVELS[-1], LEVELS[0]: LEVELS[0], "v9": LEVELS[-1]}.items():
        monkeypatch.setenv("ALLWHEEL_LEVEL", ceiling)
        assert allwheel.load("tiny", ["tiny.cpp"]).level() == expected
    assert "'v9' names no level" in capsys.readouterr().err


def test_c_and_cpp_sources_link_together():
    as_saved_on_windows = (
        b'\xef\xbb\xbf// \xe9\r\nextern "C" const char* word() { return "two"; }\r\n'
    )
    write_files(
        Path(),
        {
            "answer.h": "const char* word(void);\n#define ANSWER word()",
            "b/tiny.cpp": as_saved_on_windows,
        },
    )
    assert (
        allwheel.load("tiny", ["tiny.c", "b/tiny.cpp"], flags=["-std=c++20", "-Werror"]).level()
        == "two"
    )


def test_many_processes_compile_once():
    processes = [start_load() for _ in range(6)]
    assert [process.communicate()[0] for process in processes] == ["one\n"] * 6
    assert compiles() == 1


def test_a_killed_compile_leaves_nothing_in_the_way():
    Path("hook").write_text("sleep 120")
    with start_load(start_new_session=True) as process:
        while not compiles() and process.poll() is None:
            time.sleep(0.01)
        # Python alone at first: its compiler lives on, and must not hold the lock.
        process.kill()
        try:
            Path("hook").write_text("")
            assert answer() == "one"
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert not list(Path("cache").rglob("scratch-*"))


def test_an_edit_during_the_compile_does_not_poison_the_cache():
    Path("hook").write_text("""echo '#define ANSWER "two"' > answer.h""")
    assert answer() == "one"
    Path("hook").write_text("")
    assert answer() == "two"


def test_a_compile_error_has_the_compilers_words():
    Path("answer.h").write_text("#error no answer yet")
    with pytest.raises(allwheel.CompileError, match=r"answer\.h:1.*no answer yet") as raised:
        answer()
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    set_answer("two")
    assert answer() == "two"


def test_a_module_that_cannot_link_or_be_imported_says_why():
    with pytest.raises(allwheel.CompileError, match=r"Could not link tiny:\n.*-lmissing"):
        answer(link_flags=["-lmissing"])
    with pytest.raises(
        allwheel.CompileError, match=r"must be the one in the source: PYBIND11_MODULE\(other, m\)"
    ):
        allwheel.load("other", ["tiny.c"])
    Path("answer.h").write_text("const char* word(void);\n#define ANSWER word()")
    with pytest.raises(allwheel.CompileError, match=r"undefined symbol: word\. Add the source"):
        answer()


def test_an_imported_module_keeps_its_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "tiny", os)
    assert answer() == "one"
    assert sys.modules["tiny"] is os


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"name": "../tiny"}, "cannot name a module"),
        ({"sources": []}, "no sources"),
        ({"sources": ["absent.cpp"]}, "no source file .*absent.cpp"),
        ({"sources": "int x;" * 1000}, "no source file"),
        ({"sources": ["answer.h"]}, "Leave headers out"),
        ({"include_dirs": ["absent"]}, "no folder"),
        ({"flags": "-O2 -g"}, r"\['-O2', '-g'\]"),
    ],
)
def test_wrong_arguments_are_named(arguments, words):
    with pytest.raises(InputError, match=words):
        allwheel.load(**{"name": "tiny", "sources": ["tiny.c"], **arguments})


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("CXX", "absent++", r"no C\+\+ compiler 'absent\+\+'"),
        ("CXX", "false", "does not run"),
        ("ALLWHEEL_CACHE_DIR", "tiny.c", "Set ALLWHEEL_CACHE_DIR"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, variable, value, words):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UnavailableError, match=words):
        answer()


@pytest.mark.parametrize("variable", ["HOME", "XDG_CACHE_HOME"])
def test_the_cache_is_where_the_builder_has_its_own(monkeypatch, tmp_path, variable):
    monkeypatch.delenv("ALLWHEEL_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    assert Path(allwheel.load("tiny", ["tiny.c"]).__file__).is_relative_to(
        BuilderSettings().cache_dir / "load"
    )


def test_a_cached_load_imports_nothing_slow():
    answer()
    slow = {
        "pydantic",
        "click",
        "httpx2",
        "numpy",
        "dataclasses",
        "shutil",
        "subprocess",
        "json",
        "concurrent",
    }
    script = (
        f"import sys; before = set(sys.modules); {LOAD}; print(*{slow} & set(sys.modules) - before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "one\n\n"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("twice", "is defined twice"),
        ("no kernel", "needs .kernel"),
        ("no inference", "needs .infer_shape"),
        ("engine", "declares 'engine'"),
    ],
)
def test_a_wrongly_defined_operator_fails_the_import(builds, fault, words):
    script = (
        "import allwheel, sys; allwheel.load('tensorops', sys.argv[1], flags=['-O0'],"
        " link_flags=sys.argv[2:])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, SOURCES / "faulty.cpp", builds.bindings()],
        env={
            **os.environ,
            "FAULT": fault,
            "CXX": builds.compiler,
            "ALLWHEEL_CACHE_DIR": str(builds.folder),
        },
        cwd=builds.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert f"importing it failed: ALLWHEEL_OPERATOR(faulty) {words}" in done.stderr
