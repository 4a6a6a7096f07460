"""A script that calls one hook of the project's build backend (PEP 517), in the build environment."""

import importlib
import itertools
import json
import sys
import tempfile
from pathlib import Path


def main() -> None:
    request_file = Path(sys.argv[1])
    request = json.loads(request_file.read_bytes())
    # Backends build in temporary folders, whose names reach compile commands and binaries. Repeatable names let
    # the compiler cache and the profiles match. This is safe: TMPDIR is private, and a taken name is passed over.
    vars(tempfile)["_name_sequence"] = map("{:08d}".format, itertools.count())
    sys.path[:1] = [str(Path(folder).resolve()) for folder in request["backend_path"]]
    sys.argv[1:] = []

    module, _, attributes = request["backend"].partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    is_absent = request["hook"].startswith("get_requires") and not hasattr(backend, request["hook"])
    result = [] if is_absent else getattr(backend, request["hook"])(*request["arguments"])
    request_file.with_suffix(".result").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
