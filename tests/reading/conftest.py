import json
from pathlib import Path

import pandas as pd
import pytest

from audit_helpers.reading import read_log
from audit_helpers.storage.config import resolve_settings

EXAMPLES = Path(__file__).resolve().parents[2] / "data" / "examples"


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def cases():
    """Small made-up inputs, each of which shows one way to misread a file."""
    return Path(__file__).with_name("cases")


@pytest.fixture(scope="session")
def read():
    return lambda sources, **options: read_log(sources, resolve_settings(**options))


@pytest.fixture
def plain():
    """The example log, as text."""
    return pd.read_csv(EXAMPLES / "plain.csv", dtype=str, keep_default_na=False)


@pytest.fixture
def example_json():
    def load(name):
        text = (EXAMPLES / name).read_text(encoding="utf-8")
        return list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)

    return load


@pytest.fixture
def save(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        elif isinstance(content, list | dict):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
