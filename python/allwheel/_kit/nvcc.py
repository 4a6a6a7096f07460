"""How a kit module's .cu files are compiled.

`load()` imports this, and each project's setup.py holds a copy of all that follows the imports.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path


class Nvcc:
    """nvcc's commands for one module. `compiler` is its C++ compiler, which also links it.

    Raises FileNotFoundError if there is no nvcc, and ValueError for what it cannot do.
    """

    def __init__(self, compiler: Sequence[str], cuda_flags: Sequence[str]) -> None:
        added = (os.environ.get(f"NVCC_{end}_FLAGS", "") for end in ("PREPEND", "APPEND"))
        chosen = " ".join([*cuda_flags, *added])

        def has(flags: str) -> bool:
            return bool(re.search(rf"(^| )({flags})\b", chosen))

        self._command = self._find()
        if not has("-arch|-gencode|--gpu-architecture|--generate-code"):
            self._command += self._architectures(os.environ.get("CUDAARCHS") or "all-major")
        if not (has("-ccbin|--compiler-bindir") or os.environ.get("NVCC_CCBIN")):
            words = shlex.split(os.environ.get("CUDAHOSTCXX", "")) or compiler
            is_wrapped = Path(words[0]).name in ("ccache", "sccache", "distcc")
            host, *more = words[1:] if is_wrapped else words
            self._command += ["-ccbin", shutil.which(host) or host, *map(self._for_host, more)]
        self.cuda_flags = list(cuda_flags)
        self.links_device_code = has("(-rdc|--relocatable-device-code)[= ]true|-dc")

        # nvcc is asked for the toolkit's folders, since PATH may have only a script that calls it.
        dry_run = [*self._command, *cuda_flags, "--dryrun", "-c", "-x", "cu", os.devnull]
        done = subprocess.run(
            dry_run, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            said = re.sub(r"(?m)^#\$ .*\n", "", done.stderr).strip()
            raise ValueError(
                f"nvcc refuses its flags, CUDAARCHS or its host compiler (CUDAHOSTCXX):\n{said}"
            )
        self.dry_run = done.stderr
        profile = dict(re.findall(r"(?m)^#\$ (\w+)=(.*)", self.dry_run))
        self.include_flags = shlex.split(
            f"{profile.get('INCLUDES', '')} {profile.get('SYSTEM_INCLUDES', '')}"
        )
        self.link_flags = shlex.split(profile.get("LIBRARIES", ""))
        # NVIDIA's Python packages have lib, where their nvcc expects lib64.
        self.link_flags += [f"-L{profile['TOP']}/lib"] if "TOP" in profile else []
        self.link_flags += ["-lcudadevrt"] if self.links_device_code else []
        static = ["-lcudart_static", "-lrt", "-lpthread", "-ldl"]
        self.link_flags += ["-lcudart"] if has("--?cudart[= ]shared") else static

    def compile_command(self, flags: Sequence[str], source: str, output: str) -> list[str]:
        """The command that compiles one .cu file. `flags` are in GCC's spelling."""
        for path in (os.path.realpath(source), output):
            if re.search(r'[$`"\\]', path):
                raise ValueError(
                    f'nvcc hands {path} to a shell, so it cannot have $, `, " or \\ in it.'
                    " Rename it."
                )
        command, words = [*self._command], iter(flags)
        for flag in words:
            # The host compiler would read such a file again, on top of the preprocessed source.
            if flag == "-include":
                command += [flag, next(words, "")]
            elif not flag.startswith(("-std=", "-flto")):
                command.append(self._for_host(flag))
        standards = [flag.replace("gnu", "c") for flag in flags if re.match(r"-std=\w+\+\+", flag)]
        return [*command, *standards[-1:], *self.cuda_flags, "-c", source, "-o", output]

    def device_link_command(self, objects: Sequence[str], output: str) -> list[str]:
        flags = [flag for flag in self.cuda_flags if flag != "-dc"]
        return [*self._command, *flags, "-Xcompiler=-fPIC", "-dlink", *objects, "-o", output]

    @staticmethod
    def _find() -> list[str]:
        homes = filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")))
        named = shlex.split(os.environ.get("CUDACXX", ""))
        names = named[:1] or [
            *(f"{home}/bin/nvcc" for home in homes),
            "nvcc",
            "/usr/local/cuda/bin/nvcc",
        ]
        if program := next(filter(None, map(shutil.which, names)), None):
            return [program, *named[1:]]
        raise FileNotFoundError(
            "A .cu file needs NVIDIA's compiler nvcc, and there is none (looked for"
            f" {', '.join(names)}). Install the CUDA toolkit, and put its nvcc on PATH or name it"
            " in CUDACXX. Compiling needs no GPU."
        )

    @staticmethod
    def _architectures(listed: str) -> list[str]:
        """nvcc's flags for the GPUs that CUDAARCHS lists in CMake's spelling."""
        if listed in ("all", "all-major", "native"):
            return [f"-arch={listed}"]
        flags = []
        for word in re.split(r"[;,\s]+", listed.strip("; ,")):
            if not (parts := re.fullmatch(r"(\d+[af]?)(-real|-virtual)?", word)):
                raise ValueError(
                    f"CUDAARCHS has {word!r}."
                    " Write it as '80;90-real', or as native, all or all-major."
                )
            kinds = {"-real": ["sm"], "-virtual": ["compute"]}.get(parts[2], ["sm", "compute"])
            flags += [f"-gencode=arch=compute_{parts[1]},code={kind}_{parts[1]}" for kind in kinds]
        return flags

    @staticmethod
    def _for_host(flag: str) -> str:
        """A flag for the host compiler. nvcc splits it at commas, then gives it to a shell."""
        return "-Xcompiler=" + re.sub(r'([\\,"])', r"\\\1", shlex.quote(flag))
