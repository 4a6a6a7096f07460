"""The container runner, with projects that misbehave within bounds, in case a guard fails."""

import base64
import functools
import http.server
import re
import socket
import ssl
import threading
import zipfile

import pytest
import trustme

from allwheel._errors import BuildError
from support.building import CHECK_LEVEL, V1, V3, build
from support.engines import labelled
from support.projects import BUILD_TINY, script_project, write_files

SECRET = "planted-secret-4f9a"


@pytest.fixture(autouse=True)
def in_the_image(image, engine, monkeypatch, tmp_path):
    """Also checks that a job leaves no container and no folder of cibuildwheel's."""
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")
    monkeypatch.setattr("uuid.uuid4", lambda: tmp_path.name)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    yield
    assert not list(tmp_path.glob("cibw-*"))
    assert not labelled(engine, f"allwheel.job={tmp_path.name}")


def test_an_upload_reaches_nothing_outside_its_container(tmp_path, monkeypatch):
    planted = write_files(tmp_path, {"planted.txt": SECRET}) / "planted.txt"
    marker = tmp_path / "ran-on-the-host"
    monkeypatch.setenv("ALLWHEEL_TOKEN", SECRET)
    monkeypatch.setenv("CIBW_ENVIRONMENT_PASS_LINUX", "ALLWHEEL_TOKEN")
    outside = {
        "audit-command": f"touch {marker}",
        "audit-requires": f"{tmp_path}/absent",
        "test-environment": f"A=$(touch {marker})",
        "container-engine": f"podman; create_args: --volume={tmp_path}:{tmp_path}",
        "manylinux-x86_64-image": "localhost/absent",
        "environment-pass": "ALLWHEEL_TOKEN",
        "dependency-versions": str(planted),
        "repair-wheel-command": "false",
        "skip": "*",
    }
    config = "".join(f"{key} = '{value}'\n" for key, value in outside.items())
    snoop = (
        f"cat {planted} /host{planted} /constraints.txt /proc/[0-9]*/environ | tr '\\0' ' ' ||"
        " true; env"
    )
    script = f"{snoop}; {BUILD_TINY}"
    files = {
        "cibuildwheel.toml": config,
        "cibuildwheel.py": f"open({str(marker)!r}, 'w')",
        "build.py": "1 / 0",
    }
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f'python -c "import socket; socket.create_connection({server.getsockname()!r})"'
        options = {
            "before_all": "touch /usr/local/made",
            "before_test": connect,
        }
        test = f"{snoop}; test -e /usr/local/made && ! {connect} && {CHECK_LEVEL}"
        built = build(
            script_project(tmp_path / "tiny", script, files),
            runner="container",
            test_command=test,
            **options,
        )
    assert "CIBUILDWHEEL=1" in built.log
    assert SECRET not in built.log + built.report.model_dump_json()
    assert not marker.exists()
    assert built.report.ignored_cibuildwheel_keys == sorted(outside)
    assert max(map(int, re.findall(r"manylinux_2_(\d+)", built.wheel.name))) == 28
    assert built.install().run("import tiny; print(tiny.level())") == V3


def going_past(setting, value, script, folder, monkeypatch):
    monkeypatch.setenv(f"ALLWHEEL_{setting}", value)
    project = script_project(folder / "tiny", f"{script}\n{BUILD_TINY}")
    with pytest.raises(BuildError, match=f"raise ALLWHEEL_{setting}"):
        build(project, runner="container", levels=[V1], rebuild=True)


@pytest.mark.parametrize(
    ("setting", "value", "script"),
    [
        ("MEMORY_LIMIT", "400MB", "python -c 'data = b\"x\" * 900_000_000'"),
        (
            "PROCESS_LIMIT",
            "64",
            'python -c \'import subprocess as s; [s.Popen(["sleep", "3"]) for _ in range(99)]\'',
        ),
    ],
    ids=["memory", "processes"],
)
def test_a_limit_that_the_engine_enforces_is_named(tmp_path, monkeypatch, setting, value, script):
    going_past(setting, value, script, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("setting", "value", "script"),
    [
        ("LOG_LIMIT", "100KB", "seq 100000"),
        ("TIME_LIMIT", "4", "sleep 60"),
        ("WHEEL_LIMIT", "1MB", "mkdir -p /output; head -c 2000000 /dev/zero > /output/large"),
    ],
    ids=["log", "time", "wheel"],
)
def test_a_limit_that_we_enforce_is_named(tmp_path, monkeypatch, setting, value, script):
    going_past(setting, value, script, tmp_path, monkeypatch)


def test_a_link_in_place_of_the_result_is_not_followed(tmp_path):
    planted = write_files(tmp_path, {"planted.txt": SECRET}) / "planted.txt"
    # cibuildwheel's last step is an mv into /output.
    swap = (
        f'#!/bin/sh\ncase $2 in /output) ln -s {planted} "$2/${{1##*/}}";; *) exec /bin/mv "$@";;'
        " esac\n"
    )
    project = script_project(
        tmp_path / "tiny", f"install swap /usr/local/bin/mv; {BUILD_TINY}", {"swap": swap}
    )
    with pytest.raises(BuildError, match="gave back a link"):
        build(project, runner="container", levels=[V1], rebuild=True)


class PrivateIndex(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if (
            self.headers["Authorization"]
            != "Basic " + base64.b64encode(f"builder:{SECRET}".encode()).decode()
        ):
            return self.send_error(401)
        return super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def private_index(tmp_path):
    """The URL of an index with two versions of one package, and the file of its authority."""
    folder = tmp_path / "index/private-tool"
    folder.mkdir(parents=True)
    for version in (1, 2):
        with zipfile.ZipFile(folder / f"private_tool-{version}-py3-none-any.whl", "w") as wheel:
            info = f"private_tool-{version}.dist-info"
            wheel.writestr("private_tool.py", "")
            wheel.writestr(
                f"{info}/METADATA",
                f"Metadata-Version: 2.1\nName: private-tool\nVersion: {version}\n",
            )
            wheel.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{info}/RECORD", "")
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    handler = functools.partial(PrivateIndex, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        yield f"https://builder:{SECRET}@127.0.0.1:{server.server_port}/", tmp_path / "ca.pem"
        server.shutdown()


def test_a_private_tls_index_with_constraints_and_no_leak(tmp_path, monkeypatch, private_index):
    url, authority = private_index
    # A package manager reads no variable, but only the system's bundle.
    bundle = "$(ls /etc/pki/tls/certs/ca-bundle.crt || echo /etc/ssl/certs/ca-certificates.crt)"
    script = (
        f"env; python -m private_tool; curl --fail --cacert {bundle} $PIP_INDEX_URL; {BUILD_TINY}"
    )
    project = script_project(tmp_path / "tiny", script, requires=["private-tool"])
    monkeypatch.setenv("ALLWHEEL_INDEX_URL", url)
    with pytest.raises(BuildError, match="ALLWHEEL_CA_BUNDLE") as failure:
        build(
            project, runner="container", levels=[V1], environment="UV_HTTP_RETRIES=0 UV_NO_CACHE=1"
        )
    assert SECRET not in str(failure.value)

    monkeypatch.setenv("ALLWHEEL_CA_BUNDLE", str(authority))
    monkeypatch.setenv(
        "ALLWHEEL_CONSTRAINTS", str(write_files(tmp_path, {"c.txt": "private-tool<2"}) / "c.txt")
    )
    options = {
        "test_requires": ["private-tool"],
        "test_command": "python -c 'import tiny, private_tool'",
    }
    built = build(project, runner="container", levels=[V1], emulate=True, rebuild=True, **options)
    assert built.report.build_requirements == ["private_tool==1"]
    assert built.report.levels[0].emulated.outcome == "tested"
    assert "PIP_INDEX_URL=https://****@127.0.0.1" in built.log
    assert SECRET not in built.log + built.report.model_dump_json()
