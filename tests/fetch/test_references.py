"""Which published wheel a job is held to."""

import pytest

from allwheel._errors import InputError
from allwheel._fetch.sources import fetch_source
from allwheel._model.target import Target, libc_minor_of
from support.package_index import LINUX_TAG, sha256_of
from support.projects import write_files

TAGS = [
    "py3-none-any",
    "cp311-cp311-win_amd64",
    "cp311-cp311-musllinux_1_2_x86_64",
    "cp311-cp311-linux_x86_64",
    "cp311-cp311-manylinux2014_x86_64",
    "cp311-cp311-manylinux_2_28_x86_64",
    "1-cp311-cp311-manylinux_2_28_x86_64",
    "cp311-cp311-manylinux_2_34_x86_64",
    "cp310-abi3-manylinux_2_5_x86_64.manylinux1_x86_64",
    "py3-none-manylinux2014_aarch64",
]


@pytest.mark.parametrize(
    ("python", "arch", "image", "tag"),
    [
        ("3.11", "x86_64", "manylinux_2_28", "1-cp311-cp311-manylinux_2_28_x86_64"),
        (
            "3.11",
            "x86_64",
            "example.org/manylinux_2_34_x86_64:1",
            "cp311-cp311-manylinux_2_34_x86_64",
        ),
        ("3.11", "x86_64", "manylinux2014", "cp311-cp311-manylinux2014_x86_64"),
        ("3.13", "x86_64", "our-own", "cp310-abi3-manylinux_2_5_x86_64.manylinux1_x86_64"),
        ("3.13", "aarch64", "our-own", "py3-none-manylinux2014_aarch64"),
        ("3.13t", "x86_64", "our-own", None),
        ("3.9", "x86_64", "our-own", None),
    ],
)
def test_it_is_the_one_that_pip_would_install(index, tmp_path, python, arch, image, tag):
    index.add_sdist("fast")
    index.add_wheel("fast", "2.0", tag="cp39-cp39-manylinux2014_x86_64")
    for each in TAGS:
        index.add_wheel("fast", tag=each)
    index.add_wheel("fast", tag="2-cp311-cp311-manylinux_2_28_x86_64", yanked="broken")
    index.add_wheel(
        "fast",
        tag="7-cp311-cp311-manylinux_2_28_x86_64",
        files=["fast-1.0.dist-info/allwheel.json"],
    )
    published = fetch_source("fast==1.0", {}, tmp_path / "got", ["x86_64"], print).published
    reference = published.reference_for(Target(python, arch), libc_minor_of(image))
    assert (reference and reference.name) == (tag and f"fast-1.0-{tag}.whl")


@pytest.fixture
def first_job(allwheel, monkeypatch):
    """Runs `allwheel build` up to its first job.

    Returns that job's reference, as a name, and its build tag.
    """

    def run(*arguments):
        seen = []

        def stop(job, *_):
            seen.append(
                (job.reference and job.reference.is_file() and job.reference.name, job.build_tag)
            )
            raise InputError("a build began")

        monkeypatch.setattr("allwheel._pipeline.local_build.run_job", stop)
        _, out, err = allwheel("build", "--runner", "host", *arguments)
        return seen[0] if seen else out + err

    return run


def test_a_job_gets_it_only_for_a_source_from_an_index(index, first_job):
    sdist, wheel = index.add_sdist("fast"), index.add_wheel("fast")
    assert first_job("fast") == (wheel.name, None)
    assert first_job(sdist) == (None, None)
    wheel.write_bytes(b"something else")
    assert "not the hash stated for it" in first_job("fast")


def test_a_locks_hashes_choose_it_and_it_is_part_of_the_build_tag(index, first_job, tmp_path):
    sdist, best = index.add_sdist("fast"), index.add_wheel("fast")
    older = index.add_wheel("fast", tag=LINUX_TAG.replace("2_28", "2_17"))

    def locked_to(*files):
        hashes = " ".join(f"--hash=sha256:{sha256_of(each)}" for each in files)
        write_files(tmp_path, {"r.txt": f"fast==1.0 {hashes}"})
        return first_job("-r", "r.txt")

    names, tags = zip(
        locked_to(sdist, older, best), locked_to(sdist, older), locked_to(sdist), strict=True
    )
    assert names == (best.name, older.name, None)
    assert len({tag[:14] for tag in tags}) == 3
    # The same inputs never give a second wheel the first one's name.
    again = locked_to(sdist)[1]
    assert again[:14] == tags[2][:14]
    assert again != tags[2]
