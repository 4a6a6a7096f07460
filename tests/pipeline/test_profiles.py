"""pgo with each compiler, on a workload whose hot code runs only in threads and forked workers."""

import re

import pytest

from support.building import V1, build
from support.needs import need
from support.projects import BUILD_TINY, script_project

pytestmark = pytest.mark.slow

# Each is reached in one way only. A compiler moves hot functions into the section .text.hot.
WAYS = ("in_thread", "in_fork", "in_pool")
NAMES = (*WAYS, "less_hot", "never")
C_CODE = "".join(
    f"long {name}(long n) {{ volatile long sum = {number}; while (n--) sum += n % 7; return sum;"
    " }\n"
    for number, name in enumerate(NAMES)
)
RUST_CODE = "use std::hint::black_box;\n" + "".join(
    f'#[no_mangle] pub extern "C" fn {name}(n: i64) -> i64 {{ (0..n).fold({number}, |a, b|'
    " black_box(a + b)) }\n"
    for number, name in enumerate(NAMES)
)
WORKLOAD = """
import ctypes, multiprocessing, os, threading, time, tiny
name = os.environ.get("LIBRARY", tiny.__file__)
library = ctypes.CDLL(os.path.join(os.path.dirname(tiny.__file__), name))
def work(name, done=None):
    library[name](ctypes.c_long(300_000))
    if done:
        done.set()
        time.sleep(600)
library.less_hot(ctypes.c_long(100_000))
threads = [threading.Thread(target=work, args=["in_thread"]) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
context = multiprocessing.get_context("fork")
child = context.Process(target=work, args=["in_fork"])
child.start(), child.join()
assert child.exitcode == 0
done = context.Event()
worker = context.Process(target=work, args=["in_pool", done])
worker.start(), done.wait(), worker.terminate(), worker.join()
assert worker.exitcode == -15
"""
RUSTC = (
    "$RUSTC_WRAPPER rustc --crate-name work --crate-type cdylib -O work.rs --emit link,asm=work.s"
    " -o out/libwork.so"
)


@pytest.mark.parametrize("compiler", ["gcc", "clang", "rustc"])
def test_threads_and_forked_workers_leave_their_profile(tmp_path, compiler):
    need(compiler)
    assembly = tmp_path / "work.s"
    scripts = {
        "gcc": "gcc $SHARED -S tiny.c -o work.s; gcc $SHARED work.s -o out/tiny$SUFFIX",
        "clang": "clang $SHARED -S tiny.c -o work.s; clang $SHARED work.s -o out/tiny$SUFFIX",
        "rustc": f"{BUILD_TINY}; {RUSTC}",
    }
    files = {"work.rs": RUST_CODE, "train.py": WORKLOAD}
    project = script_project(
        tmp_path / "tiny", f"{scripts[compiler]}; cp work.s {assembly}", files, code=C_CODE
    )
    command = f"{'LIBRARY=libwork.so' if compiler == 'rustc' else ''} python {{project}}/train.py"
    built = build(project, levels=[V1], pgo=True, test_command=command)
    assert hot_functions(assembly.read_text()) >= set(WAYS)
    assert "never" not in hot_functions(assembly.read_text())
    assert "pgo" in [each.subject for each in built.findings("not-tuned")]


@pytest.mark.full
def test_what_before_test_puts_in_the_project_is_there_after_a_second_build_in_place(tmp_path):
    options = {
        "before_build": "echo 'int f;' | cc -c -xc - -o f.o",
        "before_test": "touch {project}/data",
        "benchmark_command": "cat {project}/data && python -c 'import tiny'",
    }
    report = build(script_project(tmp_path / "tiny"), levels=[V1], pgo=True, **options).report
    assert report.levels[0].gain


def hot_functions(assembly):
    hot, section = set(), ""
    for line in assembly.splitlines():
        if found := re.match(r"\s+(?:\.section\s+(\S+)|\.text$)", line):
            section = found[1] or ".text"
        elif (label := re.match(r"(\w+):", line)) and section.startswith(".text.hot"):
            hot.add(label[1])
    return hot
