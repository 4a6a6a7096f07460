"""A real C project that builds in a moment, as its backend is its own and needs no download."""

from textwrap import dedent

from support.projects import c_module, write_files

_BACKEND = """
import base64, hashlib, os, pathlib, subprocess, sys, sysconfig, time, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    exec(DURING_BUILD)
    binary = MODULE + (".abi3.so" if ABI3 else sysconfig.get_config_var("EXT_SUFFIX"))
    flags = ["-I" + sysconfig.get_path("include"),
        *(["-DPy_LIMITED_API=0x03090000"] if ABI3 else [])]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", *flags, "module.c", "-o", binary], check=True)
    python = "cp3%d" % sys.version_info[1]
    tag = "%s-%s-linux_%s" % (python, "abi3" if ABI3 else python, os.uname().machine)
    info = "%s-%s.dist-info/" % (MODULE, VERSION)
    files = {
        binary: pathlib.Path(binary).read_bytes(),
        info + "METADATA": pathlib.Path("PKG-INFO").read_bytes(),
        info + "WHEEL": (
            "Wheel-Version: 1.0\\nGenerator: own\\nRoot-Is-Purelib: false\\nTag: %s\\n" % tag
        ).encode(),
    }
    digest = lambda data: base64.urlsafe_b64encode(
        hashlib.sha256(data).digest()).rstrip(b"=").decode()
    record = "".join(
        "%s,sha256=%s,%d\\n" % (name, digest(data), len(data)) for name, data in files.items())
    files[info + "RECORD"] = (record + info + "RECORD,,\\n").encode()
    name = "%s-%s-%s.whl" % (MODULE, VERSION, tag)
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return name
"""


def quick_project(
    folder, name="quick", version="1.0", *, during_build="", code="", abi3=False, toml="", files=()
):
    """`during_build` is Python that runs before the compiler, with os, pathlib, subprocess and time
    imported.
    """
    module = name.replace("-", "_")
    constants = {
        "MODULE": module,
        "VERSION": version,
        "ABI3": abi3,
        "DURING_BUILD": dedent(during_build),
    }
    more = (
        "Requires-Python: >=3.9\nDescription-Content-Type: text/plain\n\nIt says what it was"
        " compiled for.\n"
    )
    return write_files(
        folder,
        {
            "pyproject.toml": (
                "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path ="
                f" ['.']\n{dedent(toml)}"
            ),
            "PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{more}",
            "backend.py": (
                "".join(f"{key} = {value!r}\n" for key, value in constants.items()) + _BACKEND
            ),
            "module.c": c_module(module, code=code),
            **dict(files),
        },
    )


class Gate:
    """Holds a host-runner build in its compile stage until the test opens it.

    Pass `code` as `during_build`.
    """

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._arrivals = folder / "arrivals"
        self._opened = folder / "opened"
        self.code = dedent(f"""
            with open({str(self._arrivals)!r}, "a") as arrivals:
                print(os.getpid(), file=arrivals)
            for _ in range(6000):
                if os.path.exists({str(self._opened)!r}):
                    break
                time.sleep(0.05)
        """)

    def arrivals(self):
        """The process id of each build that has reached it."""
        return (
            [int(line) for line in self._arrivals.read_text().split()]
            if self._arrivals.exists()
            else []
        )

    def open(self):
        self._opened.touch()
