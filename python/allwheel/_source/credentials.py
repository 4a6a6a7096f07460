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
_WORDS = re.compile(r"(^|[._ -])(secrets?|credentials?|passwords?|passwd|api[_-]?keys?|service[_-]account)($|[._ -])")
# A parser's generated token.py is no secret.
_TOKEN = re.compile(r"(^|[._ -])token($|[._ -](?!pyi?$))")
_CONTENTS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\bpypi-AgE[\w-]{20}|\bgh[pousr]_\w{36}|\bgithub_pat_\w{20}|\bglpat-[\w-]{20}"
    r"|\bAKIA[A-Z0-9]{16}\b|\bxox[abp]-\d"
)
_LARGEST = 2**16


def holds_credentials(path: Path, root: Path) -> bool:
    """By its name or its contents. What a compiler reads never counts, since the build needs it."""
    if is_source(path):
        return False
    *folders, name = (part.lower() for part in path.relative_to(root).parts)
    if _FILES.fullmatch(name) or _WORDS.search(name) or _TOKEN.search(name) or any(map(_FOLDERS.fullmatch, folders)):
        return True
    text = text_of(path) if path.lstat().st_size <= _LARGEST else None
    if text is None:
        return False
    return bool(_CONTENTS.search(text)) or (name.endswith(".pem") and not re.search("CERTIFICATE|PUBLIC KEY", text))
