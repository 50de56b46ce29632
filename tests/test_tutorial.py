"""The tutorial's Python runs as it is written."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_tutorials_python_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), re.S
    )
    exec("\n".join(blocks), {})
    printed = capsys.readouterr().out
    assert "south" in printed
    assert "apology" in printed
