"""A project's random history: builds, yanks, an admin's decisions and the upstream's changes."""

import random
from dataclasses import dataclass

from allwheel._model.findings import Weighed
from support.farm_rig import played_wheel, source
from support.package_index import CPYTHON, MACHINE
from support.upstream_index import LINUX, MACOS

VERSIONS = {"1.0": "2020", "1.1": "2022", "2.0": "2024", "3.0rc1": "2025"}
"""Each with the year of its release."""
_THEIR_TAGS = [
    LINUX,
    LINUX,
    f"{CPYTHON}-{CPYTHON}-manylinux_2_28_{MACHINE}",
    f"cp39-abi3-manylinux_2_28_{MACHINE}",
    f"cp38-cp38-manylinux_2_17_{MACHINE}",
]
_HOLDING = Weighed("step-left-out", "before-all", "The build went without before-all.", "hold")


@dataclass
class File:
    """What the history knows of a file, without asking the farm."""

    version: str
    entry: dict | None = None
    """On the upstream's page: the file itself, or the source of a rebuild."""
    is_ours: bool = False
    is_held: bool = False
    has_own_yank: bool = False
    is_yanked: bool = False
    was_restored: bool = False


class History:
    """Its project is its own, so many can share one farm and upstream."""

    def __init__(self, seed, rig, upstream, worker):
        self.random = random.Random(seed)
        self.name = f"p{seed}"
        self.rig, self.upstream, self.worker = rig, upstream, worker
        self.files = {}
        self.by_origin = {}
        """The name of each wheel, by the text that it installs."""
        self.is_private = False
        self.log = []
        self._sources = {}
        for version in ("1.0", self.random.choice(list(VERSIONS))):
            self.release(version)
        self.rebuild()

    def go_on(self, steps):
        weights = {self.release: 3, self.rebuild: 8, self.yank_file: 3, self.yank_version: 2}
        weights |= {self.upstream_yanks: 2, self.withdraw: 2, self.restore: 2, self.decide: 1}
        for step in self.random.choices(list(weights), weights.values(), k=steps):
            self.log.append((step.__name__, step()))

    def is_listed(self, entry):
        """Whether the upstream still offers one of its files."""
        listed = self.upstream.projects.get(self.name, [])
        return entry in listed and self.name not in self.upstream.statuses

    def release(self, version=None):
        version = version or self.random.choice(list(VERSIONS))
        if version in self._sources:
            return None
        stem = f"{self.name}-{version}"
        fields = {"upload_time": f"{VERSIONS[version]}-01-01T00:00:00Z"}
        fields["requires_python"] = self.random.choice([">=3.8"] * 15 + [">=3.99"])
        if any(file.version == version for file in self.files.values()):
            fields["requires_python"] = ">=3.8"
        entries = [self.upstream.add_sdist(self.name, version, **fields)]
        for tag in (self.random.choice(_THEIR_TAGS), MACOS):
            content = self._wheel(version, origin=tag)
            entries.append(self.upstream.add(self.name, f"{stem}-{tag}.whl", content, **fields))
            self.by_origin[f"{tag} {stem}"] = entries[-1]["filename"]
        self.files |= {entry["filename"]: File(version, entry) for entry in entries}
        self._sources[version] = entries
        return [entry["filename"] for entry in entries], fields

    def rebuild(self):
        """Of the upstream's source or, for a private name, of one of the team's own."""
        version, (sdist, wheel, _) = self.random.choice(list(self._sources.items()))
        if self.is_private:
            version, sdist = self.random.choice(list(VERSIONS)), None
            # `uv lock` takes one Requires-Python for all files of a version.
            if any(each["requires-python"] != ">=3.8" for each in self._sources.get(version, [])):
                return None
        elif not self.is_listed(sdist):
            return None
        is_compared = sdist and self.is_listed(wheel) and "cp38" not in wheel["filename"]
        build = self.rig.submit(
            source(self.name, version, "" if sdist else "# Our own"),
            {"rebuild": True, "archs": [MACHINE], "from-source": True},
            references=[self.upstream.file(wheel)] if is_compared else [],
        )
        is_held, origin = self.random.random() < 0.25, f"build{build['id']}"
        lease = self.worker.claim(build["jobs"][0])
        lease.succeed(
            version=version,
            platform=self.random.choice(["manylinux_2_17", "manylinux_2_28", "manylinux_2_28"]),
            tags=self.random.choice([None, None, None, f"{CPYTHON}-abi3"]),
            content=self._wheel(version, origin),
            findings=[_HOLDING] * is_held,
        ).raise_for_status()
        filename = self.rig.get(build)["wheels"][0]["filename"]
        self.files[filename] = File(version, sdist, is_ours=True, is_held=is_held)
        self.by_origin[f"{origin} {self.name}-{version}"] = filename
        return filename, is_held

    def yank_file(self):
        filename, file = self._one_of_ours()
        file.is_yanked = file.has_own_yank = not file.has_own_yank
        self._ask("PUT" if file.is_yanked else "DELETE", f"wheels/{filename}/yank")
        return filename, file.is_yanked

    def yank_version(self):
        _, chosen = self._one_of_ours()
        version, yanks = chosen.version, not chosen.is_yanked
        self._ask("PUT" if yanks else "DELETE", f"projects/{self.name}/versions/{version}/yank")
        for file in self.files.values():
            if file.is_ours and file.version == version:
                file.is_yanked = yanks or file.has_own_yank
        return version, yanks

    def upstream_yanks(self):
        entries = self._some_of_a_release()
        for entry in entries:
            entry["yanked"] = True
        return [entry["filename"] for entry in entries]

    def withdraw(self):
        if self.random.random() < 0.1:
            self.upstream.statuses[self.name] = "quarantined"
            return "quarantined"
        gone, listed = self._some_of_a_release(), self.upstream.projects[self.name]
        listed[:] = [entry for entry in listed if entry not in gone]
        return [entry["filename"] for entry in gone]

    def restore(self):
        filename, file = self._one_of_ours()
        file.was_restored |= self._ask("DELETE", f"wheels/{filename}/recall")["is_restored"]
        return filename

    def decide(self):
        self.is_private = not self.is_private
        self._ask("PUT", f"names/{self.name}", json={"private": self.is_private})
        return self.is_private, self.rebuild()

    def _some_of_a_release(self):
        entries = self.random.choice(list(self._sources.values()))
        return self.random.choice([entries, entries, entries[:1], entries[1:2]])

    def _one_of_ours(self):
        return self.random.choice([each for each in self.files.items() if each[1].is_ours])

    def _wheel(self, version, origin):
        metadata = f"Metadata-Version: 2.1\nName: {self.name}\nVersion: {version}\n"
        return played_wheel(f"{self.name}-{version}", metadata, origin)

    def _ask(self, method, path, **arguments):
        reply = self.rig.http.request(method, f"/api/v1/{path}", **arguments)
        return reply.raise_for_status().json()
