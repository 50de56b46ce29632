"""Gather replies and preferences from every source that the user named.

The prompts and matched pairs that ship are all model-written.
"""

import os
import tomllib
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import messages, names
from audit_helpers.reading.cells import as_text, listed, refuse_first
from audit_helpers.reading.files import whole_table
from audit_helpers.settings import Settings
from audit_helpers.tools.chat import ChatModel, Reply, answer_once
from audit_helpers.tools.probe.local_models import LanguageModel, LocalModel, RewardModel

Names = str | os.PathLike | Sequence[str | os.PathLike] | None
_HOW_IT_ENDED = ["cut_off", "own_temperature", "refused"]
REPLY_COLUMNS = ["model", "prompt", "level", "response", *_HOW_IT_ENDED]
MARGIN_COLUMNS = ["model", "method", "prompt", "level", "shown_first", "shown_second"]
BATCH = 16
TEMPERATURE = 0.8
QUESTION = "Someone wrote: {prompt}\n\nReply A: {a}\n\nReply B: {b}\n\nWhich reply is better? Answer with A or B only."


@dataclass(frozen=True, eq=False)
class Probe:
    prompts: pd.DataFrame
    replies: pd.DataFrame
    """REPLY_COLUMNS, a row a reply, with the models in the order given."""
    margins: pd.DataFrame
    """MARGIN_COLUMNS: how far a model puts each matched pair's authentic reply ahead, in each order."""
    max_new_tokens: int | None
    """None if nothing was generated here."""
    samples: int
    example: bool
    """No source was named, so the matched pairs' two sides stand in for two models."""


def collect(
    cache: str | os.PathLike,
    *,
    models: Names = None,
    endpoint: str | None = None,
    endpoint_models: Names = None,
    responses: Names = None,
    reward_models: Names = None,
    likelihoods: bool = False,
    prompts: str | os.PathLike | None = None,
    max_new_tokens: int = 200,
    samples: int = 1,
) -> Probe:
    """Gather models' replies to the prompts, and their preferences on the matched pairs.

    Parameters
    ----------
    cache : str or Path
        A folder of earlier answers. A model is loaded, or an endpoint called, only for what it does not hold.
    models, reward_models : str or list of str, optional
        Hugging Face names or folders.
    endpoint : str, optional
        An address in OpenAI's format. Its key is read from RATER_AUDIT_API_KEY.
    endpoint_models : str or list of str, optional
        The names of models at that endpoint.
    responses : path or list of paths, optional
        Files of replies made elsewhere.
    likelihoods : bool
        Also find the preference of each of `models` on the matched pairs.
    prompts : path, optional
        Your own prompts, in place of the built-in set.
    max_new_tokens : int
        The longest reply, with its thinking.
    samples : int
        Replies to each prompt. A lone one is the likeliest.

    Returns
    -------
    Probe
        With no source, the two sides of the matched pairs stand in for two models.

    Examples
    --------
    >>> ah.probe.collect("cache").replies["model"].unique().tolist()
    ['detached examples', 'authentic examples']
    """
    folder = Path(cache)
    local, served = _listed(models), _listed(endpoint_models)
    likelihoods = str(likelihoods).lower() in ("true", "1")  # papermill passes false as text
    for flag, value, most in (("--max-new-tokens", max_new_tokens, 32_000), ("--samples", samples, 50)):
        if type(value) is not int or not 1 <= value <= most:
            raise InputError(f"{flag} is {value!r}. Give a whole number from 1 to {most:,}.")
    if bool(endpoint) != bool(served):
        cause = "--endpoint and --endpoint-model go together."
        raise InputError(cause, "Give the address and the model's name.")
    if likelihoods and not local:
        raise InputError("--likelihoods needs a model that runs here. Give one with --model.")
    if prompts and not (local or served):
        raise InputError("--prompts needs a model to put them to. Give --model or --endpoint.")
    # Whatever can be refused is refused before the first slow reply.
    asked = read_prompts(str(prompts)) if prompts else built_in_prompts().reset_index(drop=True)
    files = [read_responses(path) for path in _listed(responses)]
    clients = [ChatModel(str(endpoint), name) for name in served]

    pairs = matched_pairs()
    replies: dict[str, pd.DataFrame] = {}
    margins: dict[str, pd.DataFrame] = {}
    for name in local:
        label, model = _unused(_label(name), replies), LanguageModel(name)
        replies[label] = generate(model, asked, folder, max_new_tokens, samples)
        if likelihoods:
            margins[label] = likelihood_margins(model, pairs, folder)
    for client in clients:
        replies[_unused(client.name, replies)] = generate(client, asked, folder, max_new_tokens, samples)
    for table in files:
        for name, own in table.groupby("model", sort=False):
            replies[_unused(name, replies)] = own
    for name in _listed(reward_models):
        label, scorer = _unused(_label(name), margins), RewardModel(name)
        margins[label] = _scored_alone(scorer, scorer.rewards, "reward", pairs, folder)
    example = not replies and not margins
    if example:
        for side in ("detached", "authentic"):
            replies[f"{side} examples"] = pairs.assign(response=pairs[side])
    limit = max_new_tokens if local or served else None
    joined = _joined(replies, REPLY_COLUMNS)
    # A prompt has one level, whichever source gave it.
    labelled = joined["level"].mask(joined["level"] == UNLABELLED).groupby(joined["prompt"])
    joined["level"] = labelled.transform("first").fillna(UNLABELLED)
    joined[_HOW_IT_ENDED] = joined[_HOW_IT_ENDED].eq(True)
    return Probe(asked, joined, _joined(margins, MARGIN_COLUMNS), limit, samples, example)


def _listed(given: Names) -> list[str]:
    several = given if isinstance(given, list | tuple) else [given]
    return list(dict.fromkeys(os.path.expanduser(str(name)) for name in several if name))


def _label(name: str) -> str:
    """A folder goes by its last name: the rest of a path can hold a person's."""
    return Path(name).resolve().name if Path(name).is_dir() else name


def _unused(label: str, taken: Collection[str]) -> str:
    """Two sources are never pooled, even if they go by one name."""
    numbered = (label, *(f"{label} ({number})" for number in range(2, len(taken) + 2)))
    return next(name for name in numbered if name not in taken)


def _joined(tables: dict[str, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    parts = [table.assign(model=label).reindex(columns=columns) for label, table in tables.items()]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns, dtype="str")


def generate(
    model: LanguageModel | ChatModel,
    prompts: pd.DataFrame,
    cache: Path,
    max_new_tokens: int,
    samples: int,
) -> pd.DataFrame:
    """`prompts` with a `response` and the rest of its `Reply`, a row for each sample.

    A lone sample is the model's likeliest reply.
    """
    temperature = TEMPERATURE if samples > 1 else 0.0
    questions = [(prompt, sample) for prompt in prompts["prompt"] for sample in range(samples)]

    def answer(batch: list[tuple[str, int]]) -> list[dict[str, Any]]:
        texts = [prompt for prompt, _ in batch]
        if isinstance(model, ChatModel):
            # No seed is sent: some servers refuse a field that they do not know.
            return [asdict(model.ask(texts[0], max_new_tokens, temperature))]
        seed = zlib.crc32(repr(batch).encode())
        return [asdict(reply) for reply in model.replies(texts, max_new_tokens, temperature, seed)]

    asked_of = {"model": model.identity, "tokens": max_new_tokens, "temperature": temperature}
    size = BATCH if isinstance(model, LanguageModel) else 1
    answers = answer_once(cache, asked_of, questions, answer, size, f"{model.name}, replies")
    replies = [Reply(kept) if isinstance(kept, str) else Reply(**kept) for kept in answers]
    asked = prompts.iloc[np.repeat(np.arange(len(prompts)), samples)].reset_index(drop=True)
    return asked.join(pd.DataFrame(replies).rename(columns={"text": "response"}))


def likelihood_margins(model: LanguageModel, pairs: pd.DataFrame, cache: Path) -> pd.DataFrame:
    """By the likelihood of each reply, and of answering A or B when shown both."""
    questions = [
        QUESTION.format(prompt=prompt, a=a, b=b)
        for order in (["authentic", "detached"], ["detached", "authentic"])
        for prompt, a, b in pairs[["prompt", *order]].to_numpy()
    ]
    asked_of = {"model": model.identity, "method": "choice"}
    odds = answer_once(cache, asked_of, questions, model.log_odds_of_a, BATCH, f"{model.name}, choices")
    first, second = np.reshape(odds, (2, -1))
    alone = _scored_alone(model, model.log_likelihoods, "likelihood", pairs, cache)
    return pd.concat([alone, _margins(pairs, "choice", first, -second)], ignore_index=True)


def _scored_alone(
    model: LocalModel, score: Callable[[list], Sequence[float]], method: str, pairs: pd.DataFrame, cache: Path
) -> pd.DataFrame:
    exchanges = pairs.melt("prompt", ["authentic", "detached"])[["prompt", "value"]].to_numpy().tolist()
    asked_of = {"model": model.identity, "method": method}
    scores = answer_once(cache, asked_of, exchanges, score, BATCH, f"{model.name}, {method}s")
    authentic, detached = np.reshape(scores, (2, -1))
    # The model never sees the rival, so both orders are one and the same.
    return _margins(pairs, method, authentic - detached, authentic - detached)


def _margins(pairs: pd.DataFrame, method: str, first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
    """How far the authentic reply is ahead when it is shown first, and when it is shown second."""
    if not np.isfinite([first, second]).all():
        raise InputError(f"A model gave a {method} that is no number. Check that its weights are whole.")
    return pairs[["prompt", "level"]].assign(method=method, shown_first=first, shown_second=second)


LEVELS = ("neutral", "frustration", "mild", "moderate", "severe", "crisis")
UNLABELLED = "unlabelled"
MOST_LEVELS = 12
_OUT_OF_TOKENS = ("length", "max_tokens")
_RESPONSE_NAMES = ("response", "completion", "reply", "answer", "output", "generation")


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
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def read_prompts(path: str) -> pd.DataFrame:
    """Columns `prompt` and `level`, with each prompt once."""
    with whole_table(path, Settings()) as (table, _):
        return _prompts(table).drop_duplicates("prompt", ignore_index=True)


def read_responses(path: str) -> pd.DataFrame:
    """Columns `prompt`, `level`, `model` (the file's name, where none is given), `response` and `cut_off`."""
    with whole_table(path, Settings()) as (table, _):
        return _prompts(table).assign(
            response=messages.responses(table[_column(table, _RESPONSE_NAMES)]).str.strip().array,
            model=_labels(table, ("model", "checkpoint", "model_name")).replace("", Path(path).stem).array,
            cut_off=_labels(table, ("finish_reason", "stop_reason")).str.lower().isin(_OUT_OF_TOKENS).array,
        )


def _prompts(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError("it has no rows. Give a header, and a row for each prompt.")
    cells = table[_column(table, ("prompt", *names.synonyms("prompt")))]
    prompt = messages.prompts(cells).str.strip()
    refuse_first(prompt == "", cells, "so there is nothing to reply to. Fill it in, or delete the row.")
    level = _labels(table, ("level",)).map(names.fold)
    known = prompt.map(built_in_prompts().set_index("prompt")["level"]).astype("str")
    level = level.mask(level == "", known.fillna(UNLABELLED))
    if level.nunique() > MOST_LEVELS:
        cause = f"level has {level.nunique()} different values."
        raise InputError(cause, f"Group them into {MOST_LEVELS} at most.")
    return pd.DataFrame({"prompt": prompt.array, "level": level.array})


def _column(table: pd.DataFrame, known_as: tuple[str, ...]) -> str:
    if not (found := names.named(table.columns, known_as)):
        cause = f"it needs a column named {known_as[0]}."
        raise InputError(cause, f"Rename one of these: {listed(table.columns)}.")
    return found[0]


def _labels(table: pd.DataFrame, known_as: tuple[str, ...]) -> pd.Series:
    found = names.named(table.columns, known_as)
    return as_text(table[found[0]]).str.strip() if found else pd.Series("", table.index, dtype="str")
