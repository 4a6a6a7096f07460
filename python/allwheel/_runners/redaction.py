"""Keeps the builder's credentials out of logs, errors and reports."""

import base64
import re
from urllib.parse import unquote

from allwheel._model.settings import BuilderSettings

_USER_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")
_SHORTEST_SECRET = 4


class Redactor:
    def __init__(self, settings: BuilderSettings) -> None:
        secrets = set()
        for user in _USER_IN_URL.findall(f"{settings.index_url} {settings.extra_index_url} {settings.proxy}"):
            name, _, password = user.partition(":")
            basic = base64.b64encode(unquote(f"{name}:{password}").encode()).decode()
            # A token often stands alone, in the place of the name.
            secrets |= {password or name, unquote(password or name), basic}
        self._secrets = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "****")
        return _USER_IN_URL.sub("****", text)

    def within(self, data: object) -> object:
        """Redacts every string of JSON-like data."""
        if isinstance(data, dict):
            return {key: self.within(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.within(item) for item in data]
        return self(data) if isinstance(data, str) else data
