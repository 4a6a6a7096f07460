"""A real S3 server, SeaweedFS, on loopback, which a test can kill and restart."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from support.farm_servers import eventually, free_port
from support.needs import need
from support.tiers import only_in_slow_tests

BUCKET = "wheels"
_KEY, _SECRET = "farm", "store-secret"


def environment_for(endpoint):
    """With these, the library never looks for Amazon, a metadata service or the user's
    own files.
    """
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
    }


def use_only(endpoint, monkeypatch):
    """Gives this process our variables in place of the user's."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in environment_for(endpoint).items():
        monkeypatch.setenv(name, value)


class ObjectStore:
    """Use it in a `with` block.

    A service needs `environment` among its variables, and `new_url()` as its store_url.
    """

    def __init__(self):
        only_in_slow_tests("SeaweedFS")
        self._program = need("weed")
        self.folder = Path(tempfile.mkdtemp(prefix="allwheel-s3-"))
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        names = [
            f"{part}.port{kind}"
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        self._ports = dict(zip(names, ports, strict=True))
        self._numbers = itertools.count()
        self.endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.environment = environment_for(self.endpoint)
        keys = [{"accessKey": _KEY, "secretKey": _SECRET}]
        identity = {
            "name": "farm",
            "credentials": keys,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.client = boto3.Session(_KEY, _SECRET, region_name="us-east-1").client(
            "s3",
            endpoint_url=self.endpoint,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self.client.close()
        shutil.rmtree(self.folder)

    def new_url(self):
        """The URL of an empty store."""
        return f"s3://{BUCKET}/farm{next(self._numbers)}"

    def new_url_for(self, monkeypatch):
        use_only(self.endpoint, monkeypatch)
        return self.new_url()

    def start(self):
        """Returns once files can be written and read. After `stop`, it has what it had."""
        settings = {
            **self._ports,
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 32,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": self.folder / "filer.sock",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.config": self.folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        command = [
            self._program,
            "server",
            "-s3",
            *(f"-{name}={value}" for name, value in settings.items()),
        ]
        # No proxy, and none of the user's own settings.
        environment = {"HOME": str(self.folder), "TMPDIR": str(self.folder)}
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        eventually(self._works, "SeaweedFS")

    def stop(self):
        """Kills it. To make it silent instead, send `process` SIGSTOP, and later SIGCONT."""
        if self.process:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()

    def _works(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            # The second write can wait 15 s for a new server's volumes, which is longer than a
            # service waits.
            for _ in range(2):
                self.client.put_object(Bucket=BUCKET, Key="probe", Body=b"probe")
            with closing(self.client.get_object(Bucket=BUCKET, Key="probe")["Body"]) as body:
                return body.read() == b"probe"
