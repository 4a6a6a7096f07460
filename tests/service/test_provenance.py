"""The signed statement of each published wheel, and `allwheel verify` without a rebuild."""

import base64
import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select, update

from allwheel import Client
from allwheel._cli.main import cli
from allwheel._errors import AllwheelError
from allwheel._model.settings import load_settings
from allwheel._provenance.rebuilding import options_to_repeat
from allwheel._provenance.statement import read_statement
from allwheel._source.planner import Capabilities, plan_build
from allwheel_service.builds.provenance import _names_in, _public
from allwheel_service.db.models import SigningKeyRow, WheelRow
from support.farm_rig import Rig, bearer, played_wheel, sha256, source
from support.needs import need


@pytest.fixture
def quick_rig(tmp_path, monkeypatch):
    with closing(Rig(tmp_path / "data")) as rig:
        monkeypatch.setenv("ALLWHEEL_URL", rig.url)
        monkeypatch.setenv("ALLWHEEL_TOKEN", "admin")
        yield rig


def allwheel(*arguments):
    """The exit status, and the output with any error."""
    result = CliRunner().invoke(cli, list(map(str, arguments)))
    if isinstance(result.exception, AllwheelError):
        return result.exception.exit_status, f"{result.output}{result.exception}"
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result.exit_code, result.output


def statement_of(rig, wheel):
    envelope = rig.http.get(wheel["provenance_url"]).raise_for_status().json()
    return json.loads(base64.b64decode(envelope["payload"]))


def download(rig, folder, name="tiny"):
    """The newest wheel, with its statement beside it."""
    with Client(rig.url, "admin") as client:
        return client.download(client.wheels(name)[-1], folder)


def saved_keys(path, *flags):
    status, text = allwheel("key", *flags)
    assert status == 0
    path.write_text(text)
    return path


def change_one_byte(path):
    content = bytearray(path.read_bytes())
    content[50] ^= 1
    path.write_bytes(content)


def test_cosign_takes_the_statement_offline_and_refuses_a_changed_wheel(quick_rig, tmp_path):
    quick_rig.publish("earlier")
    keys = saved_keys(tmp_path / "farm.pub", "--replace")
    quick_rig.publish()
    wheel = download(quick_rig, tmp_path)
    manual = (Path(__file__).parents[2] / "docs/provenance.md").read_text()
    command = "cosign " + manual.partition("```sh\ncosign ")[2].partition("```")[0]

    def cosign():
        need("cosign")
        variables = f"WHEEL={wheel.name} HOME={tmp_path}"
        offline = ["unshare", "--map-root-user", "--net", "sh", "-c", f"{variables}; {command}"]
        return subprocess.run(offline, cwd=keys.parent, capture_output=True, text=True)

    assert (done := cosign()).returncode == 0, done.stderr
    change_one_byte(wheel)
    assert (done := cosign()).returncode == 1
    assert "digest" in done.stderr


def test_the_statement_has_the_services_own_record_of_the_inputs(quick_rig):
    metadata = "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"
    published = played_wheel("tiny-1.0", metadata, "publisher")
    workload = source(files={"bench.py": "private"})
    options = {"environment": "LICENCE=hunter22 B='x y=z'", "benchmark-command": "run hunter22"}
    files = [
        ("source", ("tiny.tar.gz", archive := source(more="[tool.allwheel]\nfp-contract = true"))),
        ("reference", ("tiny-1.0-cp311-cp311-manylinux2014_x86_64.whl", published)),
        ("workload", ("customers.tar.gz", workload)),
    ]
    worker = quick_rig.worker()
    form = {"files": files, "data": {"options": json.dumps(options)}}
    build = quick_rig.http.post("/api/v1/builds", **form).raise_for_status().json()
    # The played worker misstates the source's hash too.
    worker.claim(build["jobs"][0]).succeed(options={"pgo": True}, image="ours", image_id="f00")
    (wheel,) = quick_rig.get(build)["wheels"]

    statement = statement_of(quick_rig, wheel)
    assert statement["subject"] == [
        {"name": wheel["filename"], "digest": {"sha256": wheel["sha256"]}}
    ]
    definition = statement["predicate"]["buildDefinition"]
    assert {each["name"]: each["digest"] for each in definition["resolvedDependencies"]} == {
        "source": {"sha256": sha256(archive)},
        "published": {"sha256": sha256(published)},
        "workload": {"sha256": sha256(workload)},
    }
    parameters = definition["externalParameters"]
    assert parameters["options"] == {
        "environment": "****",
        "benchmark-command": "run ****",
        "workload": "****",
        "fp-contract": True,
    }
    assert "fp-contract" not in parameters["given"]
    assert (parameters["environment"], parameters["origin"]) == (["LICENCE", "B"], None)
    assert definition["internalParameters"].items() >= {"image": "ours", "image_id": "f00"}.items()
    assert [word for word in ("hunter22", "customers") if word in json.dumps(statement)] == []


@pytest.mark.parametrize(
    "text",
    [
        "pip install -i https://me:s3cret@example.org/simple x",
        "pip install -i https://me:s3/cret@example.org/simple x",
        "curl 'https://example.org/x?a=1&sig=s3cret'",
        "curl https://example.org/s3cret/x.tar.gz",
        "curl -H 'Authorization: Bearer s3cret' example.org",
        "curl -u me:s3cret example.org",
        "AWS_SECRET_ACCESS_KEY='a s3cret' ./fetch",
        "./fetch --api-token s3cret --password=s3cret",
    ],
)
def test_no_option_keeps_a_credential(text):
    options = dict.fromkeys(("before-all", "config-settings"), text)
    options["test-requires"] = ["x @ git+https://s3cret@example.org/x@v1"]
    assert "cret" not in str(_public(options, ""))


def test_ordinary_options_stay_as_they_are():
    options = {
        "before-build": "pip install -U tokenizers==0.1 && python -u keys.py --user x",
        "test-requires": ["pytest"],
        "name": "test",
    }
    public = _public({**options, "environment": "MODE=test"}, "MODE=test")
    assert public == {**options, "environment": "****"}


@pytest.mark.parametrize(
    ("environment", "names"),
    [
        ("", []),
        (r"""A=$HOME/x B="-I${P} \"C=1" D=$(nproc --ignore=1) E= """, ["A", "B", "D", "E"]),
        ("A=x'${U:-' B=1", ["A", "B"]),
        ('A=1 B="$(echo " C=1")" D=1', ["A", "B", "****"]),
    ],
)
def test_the_names_in_the_environment(environment, names):
    assert _names_in(environment) == names


_PIECES = ["x", " ", "IN=", "'", '"', "\\", "$(echo ", ")", "${U:-", "}", "`", "\n", "#"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(_PIECES), max_size=9).map("".join))
def test_no_part_of_a_value_is_taken_for_a_name(value):
    environment = f"FIRST={value} LAST=1"
    if "IN" in _names_in(environment):
        script = f"set -ae\n{environment}\necho ${{IN+is set}}"
        done = subprocess.run(["/bin/sh", "-c", script], capture_output=True, text=True, env={})
        # A job whose environment fails gives no wheel.
        assert done.returncode or "is set" in done.stdout


def test_it_is_served_only_with_its_wheel(quick_rig):
    worker = quick_rig.worker()
    build = quick_rig.submit(options={"python": ["3.11", "3.12"]})
    worker.claim(build["jobs"][0]).succeed()
    with quick_rig.farm.database.reading() as session:
        url = f"/files/{session.scalar(select(WheelRow.filename))}.intoto.jsonl"
    assert quick_rig.http.get(url).status_code == 404
    worker.claim(build["jobs"][1]).succeed()
    assert quick_rig.anonymous.get(url).status_code == 200
    quick_rig.configure(private=True)
    assert quick_rig.anonymous.get(url).status_code == 401
    other = bearer(quick_rig.new_token("read", ["other"]))
    assert quick_rig.anonymous.get(url, headers=other).status_code in (403, 404)


def test_a_wheel_from_before_statements_gets_none(quick_rig, tmp_path):
    quick_rig.publish()
    with quick_rig.farm.database.writing() as session:
        session.execute(update(WheelRow).values(provenance_sha256=None))
    wheel = download(quick_rig, tmp_path / "got")
    assert not list(wheel.parent.glob("*.jsonl"))
    status, text = allwheel("verify", wheel)
    assert status == 2
    assert "before" in text


@pytest.mark.differs_on_postgresql
def test_services_share_the_key_and_a_new_one_leaves_old_statements_valid(
    rig, database_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("ALLWHEEL_URL", rig.url)
    monkeypatch.setenv("ALLWHEEL_TOKEN", "admin")
    rig.publish()
    old, first_key = download(rig, tmp_path), saved_keys(tmp_path / "first.pub")
    with closing(Rig(tmp_path / "second", database_url=rig.farm.settings.database)) as second:
        assert allwheel("key") == (0, first_key.read_text())
        both_keys = saved_keys(tmp_path / "both.pub", "--replace")
        second.publish("later")
        new = download(second, tmp_path, "later")
        assert allwheel("verify", old)[0] == allwheel("verify", new)[0] == 0
    monkeypatch.setenv("ALLWHEEL_URL", "no farm")
    statuses = [
        allwheel("verify", wheel, "--key", keys)[0]
        for keys in (first_key, both_keys)
        for wheel in (old, new)
    ]
    assert statuses == [0, 1, 0, 0]
    assert "PRIVATE" not in both_keys.read_text()
    with rig.farm.database.reading() as session:
        private = session.scalars(select(SigningKeyRow.private_key).order_by(SigningKeyRow.id))
        assert list(map(bool, private)) == [False, True]


def test_only_the_services_user_can_read_the_key_in_a_folder_that_is_open(tmp_path):
    (data := tmp_path / "data").mkdir(mode=0o755)
    with closing(Rig(data)) as rig:
        rig.http.get("/api/v1/keys").raise_for_status()
        assert {each.stat().st_mode & 0o777 for each in data.glob("allwheel.db*")} == {0o600}


def test_verify_refuses_whatever_was_changed(quick_rig, tmp_path):
    quick_rig.publish()
    wheel = download(quick_rig, tmp_path)
    beside = Path(f"{wheel}.intoto.jsonl")
    signed = beside.read_text()
    envelope = json.loads(signed)
    forged = base64.b64encode(base64.b64decode(envelope["payload"]) + b" ").decode()
    changes = ({"payload": forged}, {"payloadType": "x"}, {"signatures": []}, {"payload": 1})
    for text in ("", "[]", "{}", *(json.dumps(envelope | each) for each in changes)):
        beside.write_text(text)
        assert allwheel("verify", wheel)[0] == 1, text

    beside.unlink()
    assert allwheel("verify", wheel)[0] == 0
    assert allwheel("verify", wheel, "--key", wheel)[0] == 2
    assert allwheel("verify", wheel, "--source", ".")[0] == 2
    renamed = wheel.with_name(wheel.name.replace("1.0", "2.0"))
    renamed.write_bytes(wheel.read_bytes())
    Path(f"{renamed}.intoto.jsonl").write_text(signed)
    assert allwheel("verify", renamed)[0] == 1
    change_one_byte(wheel)
    assert allwheel("verify", wheel)[0] == 1


@pytest.mark.parametrize("winner", [[], ["lto", "pgo"], ["reorder-math"]])
def test_a_rebuild_applies_the_winner_of_tune_with_no_search(winner, quick_rig, tmp_path):
    options = {"tune": True, "reorder-math": True, "benchmark-command": "run"}
    quick_rig.publish(given=options | {"test-command": "test", "find-tests": False})
    (wheel,) = quick_rig.http.get("/api/v1/projects/tiny/wheels").json()["items"]
    recorded, reported = read_statement(
        statement_of(quick_rig, wheel), download(quick_rig, tmp_path)
    )
    again = options_to_repeat(recorded, reported | {"tuning": winner}, {})
    (archive := tmp_path / "tiny.tar").write_bytes(source())
    with plan_build(archive, again, Capabilities.of_this_machine(load_settings())) as plan:
        (planned,) = (each.options for each in plan.jobs.values())
    assert (planned.tune, [*planned.tuning, *["pgo"] * planned.pgo]) == (False, winner)
    assert bool(planned.benchmark_command) == planned.pgo


def test_a_rebuild_asks_for_what_the_statement_leaves_out(quick_rig, tmp_path):
    options = {"environment": "LICENCE=hunter22", "test-command": "TOKEN=1 test"}
    options |= {"accept-failure": "test[https://x]", "test-requires": "x @ https://x/x.whl"}
    quick_rig.publish(given=options, runner="host")
    flags = ["verify", download(quick_rig, tmp_path), "--rebuild"]
    (other := tmp_path / "other.tar").write_bytes(source(more="# changed"))
    steps = {
        "--runner": ("host", "--runner host"),
        "--source": (other, "--source"),
        "--environment": ("LICENCE=1", "build's --environment."),
        "--verbose": ("-v", sha256(source()) + "."),
    }
    for flag, (value, asked) in steps.items():
        status, text = allwheel(*flags)
        assert (status, asked in text) == (2, True), text
        flags += [flag, value]
