"""An operator's clone of this repository, and the stack that they run from it."""

import json
import re
import subprocess
import sys
import tarfile

from allwheel._model.target import this_python
from support.farm_servers import eventually
from support.stack_engine import INDEX_ADDRESS
from support.stack_inputs import BUILD_IMAGE, ROOT, text_at

URL = "http://127.0.0.1:8000"


def commands_in(commit, page, heading):
    """The first shell block under a heading of the manual."""
    section = text_at(commit, page).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]


class Stack:
    def __init__(self, engine, folder, commit):
        self._engine = engine
        self._folder = folder
        self.clone = folder / "clone"
        subprocess.run(
            ["git", "init", "--quiet", "--bare", "--initial-branch=main", folder / "origin"],
            check=True,
        )
        self.release(commit)
        subprocess.run(["git", "clone", "--quiet", folder / "origin", self.clone], check=True)
        self.settings = {
            "ALLWHEEL_IMAGE": BUILD_IMAGE,
            "ALLWHEEL_PYTHONS": this_python(),
            "ALLWHEEL_INDEX_URL": f"http://{INDEX_ADDRESS}/simple/",
        }

    def release(self, commit):
        """Makes it what `git pull` brings."""
        push = [
            "git",
            "push",
            "--quiet",
            "--no-verify",
            self._folder / "origin",
            f"{commit}:refs/heads/main",
        ]
        subprocess.run(push, cwd=ROOT, check=True)

    def run(self, *command):
        return self._engine.run(*command, folder=self.clone, variables=self.settings)

    def type(self, commands):
        return self.run("bash", "-e", "-o", "pipefail", "-c", commands)

    def _admin_token(self):
        return re.search(r"ALLWHEEL_ADMIN_TOKEN=(.*)", (self.clone / ".env").read_text())[1]

    def curl(self, path, *arguments):
        header = f"Authorization: Bearer {self._admin_token()}"
        return self.run("curl", "--fail-with-body", "-sS", "-H", header, *arguments, f"{URL}{path}")

    def api(self, path, *arguments):
        return json.loads(self.curl(f"/api/v1/{path}", *arguments))

    def containers(self, service):
        return self.run("docker", "compose", "ps", "--format={{.ID}}", service).split()

    def healthy(self, service):
        listed = self.run(
            "docker", "compose", "ps", "--format={{.ID}} {{.Health}}", service
        ).splitlines()
        return [line.split()[0] for line in listed if line.endswith(" healthy")]

    def workers(self):
        """Their states, by the ids of their containers."""
        return {
            worker["name"].split("-")[0]: worker["state"] for worker in self.api("workers")["items"]
        }

    def wait_for_two_workers(self):
        containers = self.containers("worker")
        assert len(containers) == 2
        eventually(
            lambda: list(map(self.workers().get, containers)) == ["idle", "idle"],
            "two workers",
            pause=1,
        )

    def build(self, project, options):
        return self.wait(self.upload(project, options))

    def upload(self, project, options):
        archive = project.with_name(f"{project.name}.tar.gz")
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(project, project.name)
        return self.api(
            "builds", "-F", f"source=@{archive}", "--form-string", f"options={json.dumps(options)}"
        )

    def wait(self, build):
        """Returns the build once it has succeeded."""
        path = f"builds/{build['id']}"
        eventually(lambda: self.api(path)["finished_at"], "the build", timeout=1800, pause=2)
        build = self.api(path)
        assert build["state"] == "succeeded", json.dumps(build, indent=1)
        return build

    def install(self, requirement):
        """Returns the file name and the SHA-256 of what pip took, and the level that it loads."""
        target = self._folder / "installed"
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-cache-dir",
            "--upgrade",
            "--report=-",
        ]
        index = URL.replace("//", f"//__token__:{self._admin_token()}@")
        report = self.run(*pip, f"--index-url={index}/simple/", f"--target={target}", requirement)
        [installed] = json.loads(report)["install"]
        name, download = installed["metadata"]["name"], installed["download_info"]
        level = self._engine.run(
            sys.executable, "-c", f"import {name}; print({name}.level())", folder=target
        )
        return (
            download["url"].rsplit("/", 1)[1],
            download["archive_info"]["hashes"]["sha256"],
            level.strip(),
        )

    def destroy(self):
        self.run("docker", "compose", "down", "--volumes", "--timeout=0")
