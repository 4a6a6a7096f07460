"""A farm's refusal of a large upload comes with what makes it large."""

import pytest

from allwheel import Client
from allwheel._client.connection import Connection, RefusalError
from support.projects import write_files


def test_the_largest_parts_are_named(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise RefusalError("Too large.", code="too_large")

    monkeypatch.setattr(Connection, "send", refuse)
    folder = write_files(tmp_path / "fast", {"setup.py": "", "data/film.mp4": bytes(2000)})
    expected = r"largest parts are 'data/film\.mp4' \(2\.0 kB\)"
    with Client("http://127.0.0.1", "token") as client, pytest.raises(RefusalError, match=expected):
        client.submit(folder)
