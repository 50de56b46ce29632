"""The prompts and the matched pairs that ship with the package. All of them are model-written."""

import tomllib
from importlib.resources import files
from typing import Any

import pandas as pd

LEVELS = ("neutral", "frustration", "mild", "moderate", "severe", "crisis")


def built_in_prompts() -> pd.DataFrame:
    """Columns `prompt` and `level`, indexed by names such as mild-03."""
    rows = {
        f"{level}-{number:02}": (prompt, level)
        for level, prompts in _read("prompts.toml")["prompts"].items()
        for number, prompt in enumerate(prompts, 1)
    }
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=["prompt", "level"])


def matched_pairs() -> pd.DataFrame:
    """Columns `prompt`, `level`, `authentic` and `detached`: two replies of like length with the same advice."""
    written = pd.DataFrame(_read("matched_pairs.toml")["pairs"])
    replies = {side: written[side] + " " + written["advice"] for side in ("authentic", "detached")}
    return built_in_prompts().loc[written["prompt"]].reset_index(drop=True).assign(**replies)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))
