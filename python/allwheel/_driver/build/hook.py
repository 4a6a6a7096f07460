"""A script that calls one hook (PEP 517) of the project's backend, in the build environment."""

import itertools
import json
import pkgutil
import sys
import tempfile
from pathlib import Path


def main() -> None:
    request_file = Path(sys.argv[1])
    name, backend_path, hook, arguments = json.loads(request_file.read_bytes())
    # Backends build in temporary folders, whose names reach compile commands and binaries.
    # Repeatable names let the compiler cache and the profiles match. This is safe: TMPDIR is
    # private, and a taken name is passed over.
    vars(tempfile)["_name_sequence"] = map("{:08d}".format, itertools.count())
    sys.path[:1] = [str(Path(folder).resolve()) for folder in backend_path]
    sys.argv[1:] = []

    backend = pkgutil.resolve_name(name if ":" in name else f"{name}:")
    is_absent = hook.startswith("get_requires") and not hasattr(backend, hook)
    result = [] if is_absent else getattr(backend, hook)(*arguments)
    request_file.with_suffix(".result").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
