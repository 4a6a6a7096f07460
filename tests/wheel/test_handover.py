"""What comes out of a runner is not trusted."""

import json
import stat
import zipfile

import pytest

from allwheel._driver.protocol import Binary
from allwheel._errors import BuildError
from allwheel._model.manifest import Manifest
from allwheel._model.target import Target
from allwheel._wheel.assemble import assemble
from allwheel._wheel.handover import open_handover

FACTS = {
    "wheel_name": "tiny-1.0-cp311-cp311-manylinux_2_17_x86_64.whl",
    "glibc": 17,
    "flags": {"x86_64_v1": []},
    "gains": {},
    **{name: [] for name in ("binaries", "compilers", "build_requirements", "warnings")},
}
FILES = {
    "wheel/tiny-1.0.dist-info/METADATA": "Name: tiny\nVersion: 1.0\n",
    "wheel/tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nBuild: 3\nTag: old\n",
}
MODULE = Binary("tiny.so", "module", "x86_64_v1", variants={"x86_64_v1": "tiny.so.x86_64_v1"})
LINK = zipfile.ZipInfo("wheel/link")
LINK.external_attr = (stat.S_IFLNK | 0o777) << 16


def packed(folder, files=(), keep_sboms=False, **facts):
    with zipfile.ZipFile(folder / "handover.zip", "w") as archive:
        for name, text in {**FILES, "facts.json": json.dumps(FACTS | facts), **dict(files)}.items():
            archive.writestr(name, text)
    with open_handover(folder / "handover.zip", 10_000) as handover:
        manifest = Manifest(levels=["x86_64_v1"], binaries=[MODULE])
        return assemble(
            handover,
            manifest,
            folder,
            target=Target("3.11", "x86_64"),
            build_tag="7",
            expected=("tiny", "1.0"),
            keep_sboms=keep_sboms,
        )


def test_the_name_and_the_wheel_file_agree_on_the_tags(tmp_path):
    wheel = packed(tmp_path)
    assert wheel.name == "tiny-1.0-7-cp311-cp311-manylinux_2_17_x86_64.manylinux_2_28_x86_64.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("tiny-1.0.dist-info/WHEEL").decode().splitlines()[1:] == [
            "Build: 7",
            "Tag: cp311-cp311-manylinux_2_17_x86_64",
            "Tag: cp311-cp311-manylinux_2_28_x86_64",
        ]


def test_the_projects_own_pyinstaller_hooks_stay_in_use(tmp_path):
    declared = (
        "[console_scripts]\nTiny = tiny:main\n[pyinstaller40]\nhook-dirs ="
        " sysconfig:get_path_names\n"
    )
    with zipfile.ZipFile(
        packed(tmp_path, {"wheel/tiny-1.0.dist-info/entry_points.txt": declared})
    ) as archive:
        entry_points = archive.read("tiny-1.0.dist-info/entry_points.txt").decode()
        hooks = {"__file__": "/site/_allwheel_tiny/__init__.py"}
        exec(archive.read("_allwheel_tiny/__init__.py"), hooks)
    assert entry_points.count("hook-dirs") == entry_points.count("Tiny = tiny:main") == 1
    assert hooks["hook_dirs"]()[:2] == ["/site/_allwheel_tiny", "stdlib"]


def test_our_sbom_passes_its_schema_and_stands_beside_the_publishers(tmp_path):
    # It takes seconds to import, which collecting the tests should not.
    from cyclonedx.schema import SchemaVersion
    from cyclonedx.validation.json import JsonStrictValidator

    theirs = "tiny-1.0.dist-info/sboms/auditwheel.cdx.json"
    facts = {
        "compilers": ["gcc (GCC) 14.2.1"],
        "build_requirements": ["pip==26.0", "Setuptools_SCM==9.0+local"],
        "system_packages": ["libyaml-dev=1:0.2.5-1"] * 2,
    }
    wheel = packed(tmp_path, {f"wheel/{theirs}": FACTS["wheel_name"]}, keep_sboms=True, **facts)
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read(theirs).decode() == FACTS["wheel_name"]
        assert b"sboms/allwheel.cdx.json,sha256=" in archive.read("tiny-1.0.dist-info/RECORD")
        text = archive.read("tiny-1.0.dist-info/sboms/allwheel.cdx.json").decode()

    validator = JsonStrictValidator(SchemaVersion.V1_6)
    assert validator.validate_str(text) is None
    assert validator.validate_str(text.replace("excluded", "unheard of"))
    sbom = json.loads(text)
    assert [(each.get("purl", each["name"]), each.get("scope")) for each in sbom["components"]] == [
        ("allwheel", None),
        ("gcc (GCC) 14.2.1", "excluded"),
        ("pkg:pypi/setuptools-scm@9.0%2Blocal", "excluded"),
        ("libyaml-dev", "excluded"),
    ]
    assert sbom["metadata"]["component"]["purl"] == "pkg:pypi/tiny@1.0"


@pytest.mark.parametrize(
    ("files", "facts", "message"),
    [
        ({"wheel/../out": ""}, {}, "could leave the folder"),
        ({"wheel//etc/out": ""}, {}, "could leave the folder"),
        ({LINK: "/etc"}, {}, "not a plain file"),
        ({"wheel/large": "x" * 10_000}, {}, "ALLWHEEL_WHEEL_LIMIT"),
        ({"facts.json": "{"}, {}, "damaged"),
        ({"wheel/other-1.0.dist-info/METADATA": ""}, {}, "one .dist-info folder"),
        (
            {"wheel/tiny-1.0.dist-info/METADATA": "Name: other\nVersion: 1.0\n"},
            {},
            "wheel of other 1.0",
        ),
        ({}, {"wheel_name": "tiny-2.0-cp311-cp311-linux_x86_64.whl"}, "wheel of tiny 2.0"),
        ({}, {"wheel_name": "tiny-1.0-cp311-../../x-any.whl"}, "not one wheel"),
    ],
)
def test_a_bad_handover_is_refused(tmp_path, files, facts, message):
    with pytest.raises(BuildError, match=message):
        packed(tmp_path, files, **facts)
