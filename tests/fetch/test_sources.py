import os
import zipfile
from functools import partial

import pytest

from allwheel._errors import InputError, UnavailableError
from allwheel._fetch.index_settings import read_index_settings, with_configured_indexes
from allwheel._fetch.sources import fetch_source
from allwheel._model.settings import BuilderSettings
from allwheel._wheel.contents import missing_parts, parts_among
from support.farm_projects import quick_project
from support.package_index import CPYTHON, PackageIndex, fetch_sdist, sha256_of
from support.projects import write_files


@pytest.mark.parametrize(
    ("requirement", "version"),
    [("fast", "1.1"), ("Fast[extra]<1.1", "1.0"), ("fast==1.2", "1.2"), ("fast>=2.0a1", "2.0a1")],
)
def test_the_newest_usable_release_is_taken(index, tmp_path, requirement, version):
    for each in ("1.0", "1.1", "2.0a1"):
        index.add_sdist("fast", each)
    index.add_sdist("fast", "1.2", yanked="broken")
    index.add_sdist("fast", "1.3", requires_python=">=3.99")
    assert fetch_sdist(requirement, tmp_path / "got").name == f"fast-{version}.tar.gz"


def test_none_of_the_projects_code_runs(index, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    sdist = index.add_sdist(
        "fast", make=partial(quick_project, files={"setup.py": code, "backend.py": code})
    )
    assert fetch_sdist("fast", tmp_path / "got").read_bytes() == sdist.read_bytes()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("fast==3", "the newest are 1.0, 2.0"),
        ("fast", "fast 2.0 has no source distribution"),
        ("absent", "no file or folder 'absent'.*No usable release"),
        ("./absent", "no file or folder './absent'. Give"),
        ("fast-1.0.tar.gz", "no file or folder 'fast-1.0.tar.gz'. Give"),
        ("fast @ hg+https://example.invalid/fast", "Cannot fetch"),
    ],
)
def test_what_cannot_be_fetched_is_explained(index, tmp_path, source, message):
    index.add_sdist("fast", "1.0")
    index.add_wheel("fast", "2.0")
    with pytest.raises(InputError, match=message):
        fetch_source(source, {}, tmp_path / "got", ["x86_64"], print)


def test_a_file_that_differs_from_its_stated_hash_is_refused(index, tmp_path):
    index.add_sdist("fast").write_bytes(b"something else")
    with pytest.raises(InputError, match="not the hash stated for it"):
        fetch_sdist("fast", tmp_path / "got")
    assert not list((tmp_path / "got").iterdir())


def test_an_archive_that_its_server_calls_gzip_encoded_arrives_unchanged(index, tmp_path):
    index.labels_gzip = True
    sdist = index.add_sdist("fast")
    fetch_sdist("fast", tmp_path / "got")
    assert (tmp_path / "got" / sdist.name).read_bytes() == sdist.read_bytes()


def test_an_archives_url_is_downloaded_and_checked(index, tmp_path):
    sdist = index.add_sdist("fast")
    url = f"{index.origin}/files/{sdist.name}#subdirectory=python&sha256="
    got = fetch_source(f"fast @ {url}{sha256_of(sdist)}", {}, tmp_path, [], print)
    assert (got.archive, got.options) == (
        str(tmp_path / sdist.name),
        {"name": "fast", "package-dir": "python"},
    )
    with pytest.raises(InputError, match="not the hash stated"):
        fetch_source(f"{url}{'0' * 64}", {}, tmp_path, [], print)


def test_pip_conf_names_a_private_index(index, tmp_path, monkeypatch):
    index.add_sdist("fast")
    index.password = "secret"
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))

    def configure(password):
        url = index.url.replace("//", f"//user:{password}@")
        text = (
            f"\ufeff[global]\r\nindex_url = {url}\r\nextra-index-url ="
            f" {tmp_path.as_uri()}\r\nfind-links = .\r\n"
        )
        (tmp_path / "pip.conf").write_text(text)
        return url

    url = configure("secret")
    assert fetch_sdist("fast", tmp_path / "got").name == "fast-1.0.tar.gz"
    for_build = with_configured_indexes(BuilderSettings())
    assert (for_build.index_url, for_build.extra_index_url) == (url, "")
    configure("mistaken")
    with pytest.raises(InputError, match=r"401.*credentials") as refusal:
        fetch_sdist("fast", tmp_path / "got")
    assert "mistaken" not in str(refusal.value)


def test_pips_settings_have_pips_precedence(tmp_path, monkeypatch):
    files = {
        "home/.config/pip/pip.conf": "[global]\nindex-url = user\nproxy = user\nclient-cert = user"
    }
    write_files(tmp_path, {**files, "venv/pip.conf": "[global]\nindex-url = venv\nproxy = venv"})
    for name in ("PIP_CONFIG_FILE", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {
        "HOME": tmp_path / "home",
        "VIRTUAL_ENV": tmp_path / "venv",
        "PIP_PROXY": "variable",
    }.items():
        monkeypatch.setenv(name, str(value))
    settings = read_index_settings()
    assert (settings.client_cert, settings.index_url, settings.proxy) == (
        "user",
        "venv",
        "variable",
    )


def test_uvs_first_index_wins_over_a_newer_public_release(index, tmp_path, monkeypatch):
    index.add_sdist("fast", "9.0")
    with PackageIndex(tmp_path / "private") as private:
        private.add_sdist("fast", "1.0")
        (tmp_path / "uv.toml").write_text(f"[[index]]\nurl = '{private.url}'")
        monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
        assert fetch_sdist("fast", tmp_path / "got").name == "fast-1.0.tar.gz"


def test_a_broken_extra_index_is_not_passed_over(index, tmp_path, monkeypatch):
    index.add_sdist("fast")
    with PackageIndex(tmp_path / "private") as private:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.url)
        assert fetch_sdist("fast", tmp_path / "got").exists()
        private.status = 503
        with pytest.raises(UnavailableError, match="503"):
            fetch_sdist("fast", tmp_path / "got")


def test_find_links_serve_without_an_index(index, tmp_path, monkeypatch):
    index.add_sdist("fast")
    index.status = 500
    monkeypatch.setenv("PIP_NO_INDEX", "yes")
    monkeypatch.setenv("PIP_FIND_LINKS", os.path.relpath(index.folder))
    assert fetch_sdist("fast", tmp_path / "got").name == "fast-1.0.tar.gz"


def test_each_architecture_is_held_to_its_own_published_wheel(index, tmp_path):
    index.add_sdist("fast")
    index.add_wheel("fast", tag="cp38-cp38-manylinux2014_x86_64", files=["fast/old.py"])
    index.add_wheel(
        "fast",
        tag=f"{CPYTHON}-{CPYTHON}-manylinux2014_x86_64",
        files=["fast/a.py", "fast/avx.abi3.so"],
    )
    index.add_wheel("fast", tag="cp38-abi3-manylinux_2_28_aarch64", files=["fast/a.py"])
    index.add_wheel("fast", tag=f"{CPYTHON}-{CPYTHON}-win_amd64", files=["fast/windows.py"])
    options = fetch_source("fast", {}, tmp_path / "got", ["x86_64", "aarch64"], print).options
    assert options["must-contain"] == ["fast/a.py", "x86_64:fast/avx.so"]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("PIL/_webp.cpython-312-x86_64-linux-gnu.so", "PIL/_webp.so"),
        ("a-1.data/platlib/a/library.abi3.so", "a/library.so"),
        ("pillow.libs/libwebp-d8b9687f.so.7.1.9", "libwebp.so"),
        ("pillow.libs/libpng16-00127801.so.16.50.0", "libpng16.so"),
        ("a.libs/libgfortran-040039e1-0352e75f.so.5.0.0", "libgfortran.so"),
        ("a.libs/libopenblasp-r0-2d23e62b.3.17.so", "libopenblasp-r0.so"),
        ("a.libs/libldap-2-1accf1ee.4.so.2.10.9", "libldap.so"),
        ("a/b.py", "a/b.py"),
        ("a/tests/test_b.py", None),
        ("a/lib-x86_64_v3._c.abi3.so", None),
        ("a/libc.so.1.x86_64_v3", None),
        ("a-1.data/scripts/run.py", None),
    ],
)
def test_names_are_compared_without_tags_hashes_and_versions(name, part):
    assert parts_among([name]) == ({part} if part else set())


def test_each_loss_is_a_finding(tmp_path):
    wheel = tmp_path / "ours.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in ("a/now_compiled.abi3.so", "a/fell_back.py", "a.libs/libz-0123abcd.so.1"):
            archive.writestr(name, "")
    published = (
        "a/now_compiled.py",
        "a/fell_back.so",
        "libz.so",
        "x86_64:libwebp.so",
        "aarch64:libneon.so",
    )

    assert [each.subject for each in missing_parts(wheel, published, "x86_64")] == [
        "a/fell_back.so",
        "libwebp.so",
    ]
