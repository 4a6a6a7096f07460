"""Recognizes the files in which people keep passwords, tokens and keys."""

import re
from pathlib import Path

from allwheel._source.build_files import is_source, text_of

_FILES = re.compile(
    r"\.(envrc|pypirc|netrc|npmrc|pgpass|htpasswd|git-credentials|s3cfg|boto)|\.env([._-].*)?|.*\.env|_netrc"
    r"|pip\.(conf|ini)|auth\.(toml|json)|kubeconfig|id_(rsa|dsa|ecdsa|ed25519).*|local_settings\.py"
    r"|.*\.(key|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate(\.backup)?)"
)
_FOLDERS = re.compile(r"\.(ssh|aws|azure|gnupg|kube|docker)|\.?(secrets?|credentials)")
_WORDS = re.compile(
    r"(^|[._ -])(secrets?|credentials?|passwords?|passwd|token|api[_-]?keys?|service[_-]account)($|[._ -])"
)
# Code and assets are generated under such names: token.py, secret_pb2.py, password.svg.
_GENERATED = re.compile(r"(token|.*_pb2\w*)\.pyi?|.*\.(css|map|html|svg|png)|(password|token).*\.js")
_CONTENTS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\bpypi-AgE[\w-]{20}|\bgh[pousr]_\w{36}|\bgithub_pat_\w{20}|\bglpat-[\w-]{20}"
    r"|\bAKIA[A-Z0-9]{16}\b|\bxox[abp]-\d"
)
# The digit tells a value from a label, a type or a placeholder.
_STATED = re.compile(
    r"(passw(or)?d|secret|api[_-]?key|(access|auth|api)[_-]?token)\w{0,20}[\"']?[ \t]*[:=][ \t]*[\"']?"
    r"(?=[^\s\"']{0,99}\d)[^\s\"'(.]{6,200}(?P<end>[\"']|$)|://\w+:(?=[^\s/@]{0,99}\d)[^\s/@]{4,200}@",
    re.I | re.M,
)
_LARGEST = 2**16


def holds_credentials(path: Path, root: Path) -> bool:
    """By its name or its contents. What a compiler reads never counts, since the build needs it."""
    if is_source(path):
        return False
    *folders, name = (part.lower() for part in path.relative_to(root).parts)
    has_word = _WORDS.search(name) and not _GENERATED.fullmatch(name)
    if has_word or _FILES.fullmatch(name) or any(map(_FOLDERS.fullmatch, folders)):
        return True
    if path.lstat().st_size > _LARGEST:
        return False
    text = text_of(path)
    is_key = name.endswith(".pem") and not re.search("CERTIFICATE|PUBLIC KEY", text)
    # In code, a value without quotes is a name.
    is_stated = any(each["end"] != "" or not name.endswith((".py", ".pyi", ".js")) for each in _STATED.finditer(text))
    return bool(is_key or is_stated or _CONTENTS.search(text))
