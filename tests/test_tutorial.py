"""The tutorial's Python runs as it is written, from each folder that it opens a notebook in."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python(?: notebook)?\n(.*?)```", TUTORIAL, re.S)


@pytest.mark.parametrize(("folder", "blocks"), [("out/mine", BLOCKS), ("notebooks", BLOCKS[:2])])
def test_the_tutorials_python_runs(folder, blocks, tmp_path, monkeypatch, capsys):
    (tmp_path / "data").symlink_to(ROOT / "data")
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "Untitled.ipynb").touch()
    monkeypatch.chdir(tmp_path / folder)
    exec("\n".join(blocks), {})
    printed = capsys.readouterr().out
    assert "authenticity_a" in printed
    assert ("south" in printed and "apology" in printed) == (blocks is BLOCKS)
