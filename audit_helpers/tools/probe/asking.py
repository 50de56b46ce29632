"""Put the prompts and the matched pairs to a model."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.tools.chat import Reply
from audit_helpers.tools.probe.cache import answer_once
from audit_helpers.tools.probe.endpoint import EndpointModel
from audit_helpers.tools.probe.local_models import LanguageModel, LocalModel, RewardModel

BATCH = 16
TEMPERATURE = 0.8
QUESTION = "Someone wrote: {prompt}\n\nReply A: {a}\n\nReply B: {b}\n\nWhich reply is better? Answer with A or B only."


def generate(
    model: LanguageModel | EndpointModel,
    prompts: pd.DataFrame,
    cache: Path,
    max_new_tokens: int,
    samples: int,
) -> pd.DataFrame:
    """`prompts` with a `response`, `cut_off` and `own_temperature`, a row for each sample.

    A lone sample is the model's likeliest reply.
    """
    temperature = TEMPERATURE if samples > 1 else 0.0
    questions = [(prompt, sample) for prompt in prompts["prompt"] for sample in range(samples)]

    def answer(batch: list[tuple[str, int]]) -> list[dict]:
        seed = zlib.crc32(repr(batch).encode())
        replies = model.replies([prompt for prompt, _ in batch], max_new_tokens, temperature, seed)
        return [asdict(reply) for reply in replies]

    asked_of = {"model": model.identity, "tokens": max_new_tokens, "temperature": temperature}
    size = BATCH if isinstance(model, LanguageModel) else 1
    answers = answer_once(cache, asked_of, questions, answer, size, f"{model.name}, replies")
    replies = [Reply(kept) if isinstance(kept, str) else Reply(**kept) for kept in answers]
    return prompts.iloc[np.repeat(np.arange(len(prompts)), samples)].assign(
        response=[reply.text for reply in replies],
        cut_off=[reply.cut_off for reply in replies],
        own_temperature=[reply.own_temperature for reply in replies],
    )


def reward_margins(model: RewardModel, pairs: pd.DataFrame, cache: Path) -> pd.DataFrame:
    return _scored_alone(model, model.rewards, "reward", pairs, cache)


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
    exchanges = [
        row for side in ("authentic", "detached") for row in pairs[["prompt", side]].to_numpy().tolist()
    ]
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
