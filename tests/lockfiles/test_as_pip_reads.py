"""pip's own parser must find in a file, and in its copy, what we find."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pip._internal.commands import create_command
from pip._internal.req import req_file
from pip._internal.req.constructors import parse_req_from_line

from allwheel._lockfiles import requirements_file
from allwheel._lockfiles.entries import Replacement
from allwheel._lockfiles.reading import open_lock_file
from allwheel._model.options import split_words
from support.projects import write_files

FARM = "https://farm.example/simple/"
OPTIONS = [
    "--no-index",
    "--pre",
    "--index-url https://private.example/simple",
    "-ihttps://${HOST}/simple",
    "--extra-index https://more.example/simple",
    "-f wheels",
    "--find-links='./my wheels'",
    "--find-links \\\n  my\\ wheels",
    "-f https://links.example/",
    "--no-binary=other",
]
REQUIREMENTS = [
    "fast",
    "Fast[a] >=1, <2 ; python_version >= '3'",
    f"other==1 \\\n  --hash=sha256:{'a' * 64}",
    "fast==1 --config-settings=blas=mkl -C '--key=a b'",
    "linked @ https://files.example/linked-1.0.tar.gz ; os_name == 'posix'",
    "https://files.example/linked-1.0.tar.gz#sha256=a",
    "six-1.0-py3-none-any.whl ; sys_platform == 'linux'",
    "six-1.0.tar[more]",
    "my libs/foo",
    "-e './my libs/foo'",
    "zip",
    "-c limits.txt",
]
LINE = st.tuples(
    st.sampled_from(REQUIREMENTS)
    | st.lists(st.sampled_from(OPTIONS), min_size=1, max_size=3).map(" ".join),
    st.sampled_from(["", "  # -f why", " \\\n# note", " \\\n"]),
).map("".join)
TEXT = st.lists(LINE, max_size=4).map("\n".join)


@pytest.fixture
def read_by_pip(monkeypatch):
    """Gives a file's packages with their settings, and where pip would look for them."""
    monkeypatch.setenv("HOST", "variable.example")
    command = create_command("install")
    options, _ = command.parse_args(["--index-url", "https://usual.example/simple"])
    monkeypatch.setenv("PIP_INDEX_URL", options.index_url)
    with command.main_context():
        session = command.get_default_session(options)

        def read(path):
            finder = command._build_package_finder(options, session)
            packages = []
            for line in req_file.parse_requirements(str(path), session, finder):
                parts = parse_req_from_line(line.requirement, None)
                if not (line.constraint or parts.link or parts.requirement.url):
                    pairs = line.options.get("config_settings", {}).items()
                    packages.append((parts.requirement.name.lower(), [*map("=".join, pairs)]))
            return packages, finder.index_urls, normal(finder.find_links)

        yield read


def normal(places):
    return [each if "://" in each else os.path.realpath(each) for each in places]


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(top=TEXT, included=TEXT)
@example(top="\n".join(REQUIREMENTS), included="\n".join(OPTIONS[1:]))
@example(top="--no-index --find-links ./wheels", included="-i https://a.example/ -f wheels\nfast")
def test_a_file_and_its_copy_mean_to_us_what_they_mean_to_pip(tmp_path, read_by_pip, top, included):
    for folder in (tmp_path, tmp_path / "more"):
        names = ["wheels/a", "my wheels/a", "my libs/foo/setup.py"]
        limits = {"limits.txt": "-i https://limits.example/simple\nfast<9"}
        write_files(folder, dict.fromkeys(names, "") | limits)
    write_files(tmp_path, {"r.txt": f"-r more/r.txt\n{top}", "more/r.txt": included})
    lock = open_lock_file(Path("r.txt"))
    entries, found = [each for each in lock.entries if each.requirement], lock.index_settings
    packages = [(each.name, split_words(each.config_settings)) for each in entries]
    indexes = [] if found.no_index else [found.index_url, *found.extra_index_urls]
    assert read_by_pip("r.txt") == (packages, indexes, normal(found.find_links))

    replacements = {each: Replacement("1", [], []) for each in entries if each.name == "fast"}
    lock.copy_path.write_text(lock.copy(replacements, FARM))
    same, more_indexes, more_links = read_by_pip(lock.copy_path)
    assert same == packages
    assert [each for each in more_indexes if each != FARM] == indexes
    assert [each for each in more_links if FARM not in each] == normal(found.find_links)
    assert any(FARM in each for each in more_indexes + more_links) == bool(replacements)


def test_we_know_the_options_that_pip_knows():
    def names(parser):
        return {name for each in parser.option_list for name in str(each).split("/")}

    assert names(requirements_file._OptionParser()) == names(req_file.build_parser())
