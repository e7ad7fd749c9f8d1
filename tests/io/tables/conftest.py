"""A small table and its sheet, which the tests save in many ways."""

import gzip

import pytest


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        content = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write
