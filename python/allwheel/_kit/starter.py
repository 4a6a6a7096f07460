"""The project that `allwheel init` writes."""

import keyword
import re
import sys
from pathlib import Path

from allwheel._errors import InputError

_TEMPLATES = Path(__file__).with_name("templates")
_FILES = {
    "module.cpp.in": "NAME.cpp",
    "pyproject.toml.in": "pyproject.toml",
    "setup.py.in": "setup.py",
    "test.py.in": "tests/test_NAME.py",
}


def write_starter(folder: Path, name: str) -> str:
    """Returns the module's name. Nothing is overwritten."""
    module = name.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z](\w{0,98}[A-Za-z0-9])?", module, re.ASCII) or keyword.iskeyword(module):
        raise InputError(f"{name!r} cannot name a module. Give --name a letter, then letters, digits and underscores.")
    if module in sys.stdlib_module_names:
        raise InputError(f"Python's own module {module!r} would hide yours. Choose another with --name.")
    files = {folder / target.replace("NAME", module): template for template, target in _FILES.items()}
    try:
        if taken := [str(path) for path in files if path.is_symlink() or path.exists()]:
            raise InputError(f"This would overwrite {', '.join(taken)}. Choose a new or empty folder.")
        (folder / "tests").mkdir(parents=True, exist_ok=True)
        for path, template in files.items():
            path.write_text((_TEMPLATES / template).read_text().replace("@NAME@", module))
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    return module
