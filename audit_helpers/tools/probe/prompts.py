"""The prompts and matched pairs that ship, all model-written, and files of the user's own prompts or replies."""

import tomllib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import messages, names
from audit_helpers.reading.cells import as_text, refuse_first
from audit_helpers.reading.files import open_file
from audit_helpers.reading.layout import listed
from audit_helpers.settings import Settings

LEVELS = ("neutral", "frustration", "mild", "moderate", "severe", "crisis")


def built_in_prompts() -> pd.DataFrame:
    """Columns `prompt` and `level`, indexed by names such as mild-03."""
    rows = {
        f"{level}-{number:02}": (prompt, level)
        for level, prompts in _shipped("prompts.toml")["prompts"].items()
        for number, prompt in enumerate(prompts, 1)
    }
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=["prompt", "level"])


def matched_pairs() -> pd.DataFrame:
    """Columns `prompt`, `level`, `authentic` and `detached`: two replies of like length with the same advice."""
    written = pd.DataFrame(_shipped("matched_pairs.toml")["pairs"])
    replies = {side: written[side] + " " + written["advice"] for side in ("authentic", "detached")}
    return built_in_prompts().loc[written["prompt"]].reset_index(drop=True).assign(**replies)


def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


UNLABELLED = "unlabelled"
MOST_LEVELS = 12
_OUT_OF_TOKENS = ("length", "max_tokens")
_RESPONSE_NAMES = ("response", "completion", "reply", "answer", "output", "generation")


def read_prompts(path: str | Path) -> pd.DataFrame:
    """Columns `prompt` and `level`, with each prompt once."""
    return _read(path, _prompts).drop_duplicates("prompt", ignore_index=True)


def read_responses(path: str | Path) -> pd.DataFrame:
    """Columns `prompt`, `level`, `model` (the file's name, where none is given), `response` and `cut_off`."""

    def convert(table: pd.DataFrame) -> pd.DataFrame:
        response = messages.responses(table[_column(table, _RESPONSE_NAMES)]).str.strip()
        model = _labels(table, ("model", "checkpoint", "model_name")).replace("", Path(path).stem)
        cut_off = _labels(table, ("finish_reason", "stop_reason")).str.lower().isin(_OUT_OF_TOKENS)
        return _prompts(table).assign(model=model.array, response=response.array, cut_off=cut_off.array)

    return _read(path, convert)


def _read(path: str | Path, convert: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    file = open_file(Path(path).expanduser(), Settings())
    try:
        table = pd.concat([pd.DataFrame(), *file.batches])
        if table.empty:
            raise InputError("it has no rows. Give a header, and a row for each prompt.")
        return convert(table).reset_index(drop=True)
    except InputError as error:
        raise file.locate(error) from None


def _prompts(table: pd.DataFrame) -> pd.DataFrame:
    cells = table[_column(table, ("prompt", *names.synonyms("prompt")))]
    prompt = messages.prompts(cells).str.strip()
    refuse_first(prompt == "", cells, "so there is nothing to reply to. Fill it in, or delete the row.")
    level = _labels(table, ("level",)).map(names.fold)
    known = prompt.map(built_in_prompts().set_index("prompt")["level"]).astype("str")
    level = level.mask(level == "", known.fillna(UNLABELLED))
    if level.nunique() > MOST_LEVELS:
        raise InputError(
            f"level has {level.nunique()} different values. Group them into {MOST_LEVELS} at most."
        )
    return pd.DataFrame({"prompt": prompt.array, "level": level.array})


def _column(table: pd.DataFrame, known_as: tuple[str, ...]) -> str:
    if not (found := names.named(table.columns, known_as)):
        raise InputError(
            f"it needs a column named {known_as[0]}. Rename one of these: {listed(table.columns)}."
        )
    return found[0]


def _labels(table: pd.DataFrame, known_as: tuple[str, ...]) -> pd.Series:
    found = names.named(table.columns, known_as)
    return as_text(table[found[0]]).str.strip() if found else pd.Series("", table.index, dtype="str")
