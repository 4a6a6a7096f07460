"""`allwheel check`, on ordinary wheels and on ours."""

import json
import os
import subprocess
import zipfile

import pytest

from support.building import AVX2, V1, V3, build
from support.needs import need, need_level
from support.projects import BUILD_TINY, c_module, plain_wheel, script_project

CALL = ["--test-command", "python -c 'import tiny; tiny.level()'"]
WIDE = f'const char *wide(void) {{ {AVX2}; return "wide"; }}'


def ordinary_wheel(tmp_path, **project):
    need_level(V3)
    return plain_wheel(script_project(tmp_path / "tiny", **project))


@pytest.fixture
def check(allwheel):
    need("qemu-x86_64-static")

    def run(wheel, *flags):
        status, out, _ = allwheel("check", wheel, "--json", "--runner=host", *flags)
        report = json.loads(out)
        assert status == (report["verdict"] != "portable")
        return report

    return run


@pytest.mark.slow
def test_a_baseline_wheel_is_portable(check, tmp_path):
    report = check(ordinary_wheel(tmp_path))
    assert (report["verdict"], report["lowest_cpu"], report["audit"]) == (
        "portable",
        "Opteron_G1",
        [],
    )


@pytest.mark.slow
def test_an_unguarded_instruction_is_named(check, tmp_path):
    report = check(ordinary_wheel(tmp_path, code=WIDE, level="wide()"), *CALL)
    assert (report["verdict"], report["lowest_cpu"]) == ("not portable", "Haswell")
    assert "'vpaddd ymm0,ymm0,ymm0', which needs AVX2" in report["reason"]


@pytest.mark.slow
def test_guarded_code_is_unproven_until_its_tests_run(check, tmp_path):
    wheel = ordinary_wheel(
        tmp_path, code=WIDE, level='__builtin_cpu_supports("avx2") ? wide() : ""'
    )
    assert check(wheel)["verdict"] == "unproven"
    assert check(wheel, *CALL)["verdict"] == "portable"


def test_with_no_engine_a_wheel_is_only_audited(allwheel, tmp_path, monkeypatch):
    wheel = ordinary_wheel(tmp_path, code=WIDE)
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["check", wheel, "--test-command", f": > {tmp_path}/ran"]
    report = json.loads(allwheel(*command, "--json")[1])
    assert (report["verdict"], report["runs"], len(report["audit"])) == ("unproven", [], 1)
    assert "--runner host" in report["not_run"]
    assert report["not_run"] in allwheel(*command)[1]
    assert allwheel(*command, "--runner=container")[0] == 3
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.full
def test_sse3_is_above_the_baseline(check, tmp_path):
    code = 'const char *sum(void) { __asm__ volatile("haddps %xmm0, %xmm0"); return ""; }'
    report = check(ordinary_wheel(tmp_path, code=code, level="sum()"), *CALL)
    assert (report["verdict"], report["lowest_cpu"]) == ("not portable", "Nehalem")


@pytest.mark.slow
def test_tests_vouch_only_for_the_files_that_they_use(check, tmp_path):
    script = f"{BUILD_TINY}; mkdir out/pkg; cc $SHARED fast.c -o out/pkg/fast$SUFFIX"
    wheel = ordinary_wheel(
        tmp_path, script=script, files={"fast.c": c_module("fast", code=WIDE, level="wide()")}
    )
    report = check(wheel, *CALL)
    assert (report["verdict"], "never loaded this file" in report["reason"]) == ("unproven", True)
    choosing = f"{CALL[1]} && if grep -q avx2 /proc/cpuinfo; then python -c 'import pkg.fast'; fi"
    assert check(wheel, "--test-command", choosing)["verdict"] == "portable"


@pytest.mark.slow
@pytest.mark.full
def test_a_higher_levels_file_is_checked_on_its_own_cpu(check, tmp_path):
    code = (
        '#ifdef __AVX2__\n#define RUN __asm__ volatile("aesenc %xmm0, %xmm0")\n#else\n#define'
        " RUN\n#endif\n"
    )
    code += (
        'const char *run(void) { (void)__builtin_cpu_supports("aes"); __builtin_cpu_init(); RUN;'
        ' return ""; }'
    )
    report = check(build(script_project(tmp_path / "tiny", code=code, level="run()")).wheel, *CALL)
    assert [(run["cpu"], run["outcome"]) for run in report["runs"]] == [
        ("Opteron_G1", "tested"),
        ("Haswell", "failed"),
    ]


@pytest.mark.slow
def test_our_wheel_is_judged_variant_by_variant(check, tmp_path):
    project = script_project(tmp_path / "tiny", code=f"#ifdef __AVX2__\n{WIDE}\n#endif")
    assert check(build(project, levels=(V1, V3)).wheel)["verdict"] == "portable"


@pytest.mark.parametrize(("march", "verdict"), [("armv8-a", "portable"), ("armv8.2-a", "unproven")])
def test_an_arm_atomic_passes_only_behind_the_compilers_check(check, tmp_path, march, verdict):
    compiler = need("aarch64-linux-gnu-gcc")
    source = (
        b"int counter; int count(void) { return __atomic_add_fetch(&counter, 1,"
        b" __ATOMIC_SEQ_CST); }"
    )
    command = [
        compiler,
        f"-march={march}",
        "-O2",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-o",
        tmp_path / "tiny.so",
    ]
    subprocess.run(command, input=source, check=True)
    wheel = tmp_path / "tiny-1.0-cp311-cp311-manylinux_2_28_aarch64.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(tmp_path / "tiny.so", "tiny.so")
    report = check(wheel)
    assert report["verdict"] == verdict
    assert ("LSE instructions" in report["reason"]) == (verdict != "portable")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("notes.txt", "Give a .whl file"),
        ("tiny-1.0-cp311-cp311-win_amd64.whl", "not for glibc Linux"),
        (f"tiny-1.0-cp311-cp311-linux_{os.uname().machine}.whl", "is damaged"),
    ],
)
def test_bad_input_is_explained(allwheel, tmp_path, name, message):
    (tmp_path / name).write_text("no wheel")
    status, _, err = allwheel("check", tmp_path / name)
    assert (status, message in err) == (2, True)
