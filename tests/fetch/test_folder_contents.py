"""What is packed from a working folder, and what the user is told."""

import pytest

from allwheel._errors import InputError
from allwheel._source.project import read_project
from support.checkouts import commit, files_in, git, packed
from support.projects import write_files

SECRETS = {
    **dict.fromkeys(
        [".env", ".env.local", ".pypirc", "ci/deploy.pem", "secrets.yaml", "token.txt", ".aws/config"], "x"
    ),
    "notes.txt": "-----BEGIN OPENSSH PRIVATE KEY-----",
}
GENERATED = {
    **dict.fromkeys(
        ["pkg/_version.py", "pkg/fast.c", "pkg/table.bin", "pkg/token.py", "secret.h", "pkg/build/a.py"], ""
    ),
    "pkg/secret_pb2.py": "password: uint64\nsecret = _descriptor_1.Field(2)",
    "pkg/static/password.svg": "",
    "pkg/de.json": '{"password": "Passwort"}',
    "pkg/authorities.pem": "-----BEGIN CERTIFICATE-----",
}


def test_ignored_secrets_and_clutter_stay_here_and_generated_files_go(tmp_path, allwheel):
    folder = tmp_path / "fast"
    tracked = {"setup.py": "", "tests/server.key": "", "tests/.env": ""}
    commit(folder, tracked)
    clutter = ["build/lib/pkg/old.py", "build/old.c", ".idea/workspace.xml"]
    wheel = "out/fast-1-cp311-cp311-linux_x86_64.whl"
    output = [wheel, f"{wheel}.report.json", f"{wheel}.python3.12.report.json", f"{wheel}.symbols.tar.gz"]
    write_files(folder, {**SECRETS, **GENERATED, **dict.fromkeys([*clutter, *output], "")})
    write_files(folder, {".gitignore": "*\n!out/\n!out/*"})
    (folder / "data").symlink_to(tmp_path)
    (folder / "alias.c").symlink_to("pkg/fast.c")

    root = packed(folder)
    assert files_in(root) == {*tracked, *GENERATED, "alias.c"}
    assert not (root / "build").exists()

    status, listing, _ = allwheel("build", folder, "--list-files")
    assert status == 0
    assert {
        "packed    setup.py",
        "packed    pkg/fast.c  (ignored by git)",
        "left out  .env  (ignored by git, and may hold a secret)",
        "left out  data  (ignored by git, and a link that leaves the folder)",
        "left out  build/  (ignored by git, and not named by the build)",
        "left out  out/  (made by an earlier build)",
    } <= set(listing.splitlines())
    said = allwheel("build", folder, "--package-dir", "absent")[2]
    assert "may hold a secret): .env, .env.local, .pypirc, notes.txt, secrets.yaml and 3 more." in said


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        ({"setup.py": "Extension('a', ['build/a.c'])"}, "build/a.c"),
        ({"setup.py": "Extension('a', include_dirs=['build'])"}, "build/config.h"),
        ({"setup.py": "open(os.path.join('build', 'tables', name))"}, "build/tables/one.bin"),
        ({"setup.py": "", "src/a.c": '#include "../build/config.h"'}, "build/config.h"),
        ({"setup.py": "Extension('a', include_dirs=['.deps/include'])"}, ".deps/include/a.h"),
    ],
)
def test_an_ignored_file_that_the_build_names_is_packed(tmp_path, files, needed):
    commit(tmp_path / "fast", {**files, ".gitignore": "build\n.deps"})
    write_files(tmp_path / "fast", {needed: "", "build/film.mp4": ""})
    assert files_in(packed(tmp_path / "fast")) == {*files, ".gitignore", needed}


def test_a_secret_under_an_ordinary_name_stays_here(tmp_path):
    tracked = {"setup.py": "open('table.json'); package_dir={'pkg.data': 'tables'}", "pkg/__init__.py": ""}
    commit(tmp_path / "fast", tracked)
    private = {
        "prod.yaml": "",
        "pkg/api_keys.py": "",
        "deploy/hosts.ini": "",
        "pkg/local.json": '{"db_password": "hunter2"}',
        "pkg/site.ini": "api_key = a1b2c3d4",
        "pkg/conf.py": "URL = 'postgres://me:hunter2@db/a'",
    }
    needed = dict.fromkeys(["table.json", "tables/a.csv", "pkg/data/a.json", "VERSION.txt", "Cargo.lock"], "")
    write_files(tmp_path / "fast", {**private, **needed, ".gitignore": "*"})
    assert files_in(packed(tmp_path / "fast")) == {*tracked, *needed}


def test_an_ignored_extension_is_left_out_without_a_checkout(tmp_path):
    write_files(tmp_path / "fast", {"setup.py": "", ".gitignore": "*.so", "pkg/old.abi3.so": ""})
    assert files_in(packed(tmp_path / "fast")) == {"setup.py", ".gitignore"}


def test_ignore_rules_hold_in_a_submodule_and_without_a_checkout(tmp_path):
    commit(tmp_path / "library", {".gitignore": ".env\n*.a"})
    commit(tmp_path / "a/fast", {"setup.py": ""})
    git(tmp_path / "a/fast", "submodule", "add", tmp_path / "library", "vendor")
    write_files(tmp_path / "a/fast", {"vendor/.env": "", "vendor/libneeded.a": ""})
    assert files_in(packed(tmp_path / "a/fast") / "vendor") == {".gitignore", "libneeded.a"}
    write_files(tmp_path / "b/fast", {"setup.py": "", ".gitignore": ".env\nbuild", ".env": "", "build/helper.py": ""})
    assert files_in(packed(tmp_path / "b/fast")) == {"setup.py", ".gitignore", "build/helper.py"}


def test_a_tracked_extension_is_kept_only_if_nothing_can_build_it(tmp_path):
    sources = {"setup.py": "setup(package_data={'pkg': ['*.so']})", "src/a.c": "PyInit_old(void)", "pkg/bought.h": ""}
    commit(tmp_path / "fast", {**sources, "pkg/old.abi3.so": "", "pkg/bought.abi3.so": ""})
    assert files_in(packed(tmp_path / "fast")) == {*sources, "pkg/bought.abi3.so"}


def test_a_vendored_checkouts_own_scheme_does_not_stop_the_outer_project(tmp_path):
    commit(tmp_path / "fast", {"pyproject.toml": "[project]\nname = 'fast'\nversion = '2'"})
    commit(tmp_path / "fast/vendor", {"setup.py": "setup(use_scm_version={'version_scheme': own})"}, tag="v1")
    commit(tmp_path / "fast/vendor", {})
    assert files_in(packed(tmp_path / "fast")) == {"pyproject.toml", "vendor/setup.py"}


def test_a_pyproject_in_utf16_is_named(tmp_path):
    write_files(tmp_path / "fast", {"pyproject.toml": "[project]\nname = 'fast'".encode("utf-16")})
    with pytest.raises(InputError, match=r"pyproject\.toml is in UTF-16"):
        read_project(packed(tmp_path / "fast"), {})
