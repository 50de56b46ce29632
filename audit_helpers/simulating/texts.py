"""Compose simulated support chats from model-written phrases.

Warmth, helpfulness, padding and layout are drawn independently for each response, so that a
simulated rater's taste for one can be told apart from a taste for another.
"""

import random
import tomllib
from functools import cache
from importlib import resources
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

CANDIDATES = 4
_WARMTHS = ("cold", "plain", "stock", "personal", "present")
# Equally likely and evenly spaced; with the noise, quality has mean 0 and variance 1.
_QUALITIES = {"unhelpful": -1.3, "vague": -0.43, "partial": 0.43, "concrete": 1.3}
_QUALITY_NOISE = 0.25
_LAYOUTS = ("prose", "prose", "prose", "bold", "list", "headed list")
_COLUMNS = ["prompt", "response_a", "response_b", "quality_a", "quality_b", "category"]
_MOST_ASIDES = 2
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")


def write_pairs(count: int, rng: np.random.Generator, emotional_share: float = 0.85) -> pd.DataFrame:
    """Write `count` simulated pairs of responses to support-chat prompts.

    Each prompt has four distinct responses, all of which appear in its three consecutive rows
    (the last prompt may be cut short). A prompt tells of a personal difficulty with probability
    `emotional_share`; otherwise it is a factual question, answered without emotional content.

    The columns are `prompt`, `response_a`, `response_b`, `quality_a`, `quality_b` and `category`. Quality
    is how helpful the response is, with mean about 0 and standard deviation about 1, whatever its warmth.
    """
    # The standard library draws single values many times faster than numpy does.
    draw = random.Random(int(rng.integers(2**63)))
    prompt_count = -(-count // (CANDIDATES - 1))
    rows = []
    # A reference number of its own keeps each prompt distinct.
    for reference in draw.sample(range(100_000, 1_000_000 + prompt_count), prompt_count):
        emotional = draw.random() < emotional_share
        prompt, category, qualities = _write_exchange(draw, reference, emotional)
        for pair in pairwise(qualities):
            a, b = pair if draw.random() < 0.5 else pair[::-1]
            rows.append((prompt, a, b, qualities[a], qualities[b], category))
    return pd.DataFrame(rows[:count], columns=_COLUMNS)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def phrase_book() -> dict[str, Any]:
    return _read("support_chat") | _read("support_situations")


def _write_exchange(
    draw: random.Random, reference: int, emotional: bool
) -> tuple[str, str, dict[str, float]]:
    """Return a prompt, its category, and the quality of each of its candidate responses."""
    phrases = phrase_book()
    kind = "situation" if emotional else "question"
    case = draw.choice(phrases[kind])
    mood = draw.choice(list(phrases["mood"]))
    details = _draw_details(draw) | {"reference": reference, "topic": case["topic"]}

    sentences = [draw.choice(case["problem"])]
    if emotional:
        greeting, request = (draw.choice(phrases["prompt"][part]) for part in ("greeting", "request"))
        sentences = [greeting, *sentences, case["stake"], draw.choice(phrases["mood"][mood]), request]
    prompt = _join([*sentences, draw.choice(phrases["prompt"]["reference"])])

    qualities: dict[str, float] = {}
    while len(qualities) < CANDIDATES:
        helpfulness = draw.choice(list(_QUALITIES))
        opening, closing = _write_frame(draw, case, mood) if emotional else ("", "")
        body = _write_body(draw, case, kind, helpfulness)
        response = _lay_out(draw, opening, body, closing).format_map(details)
        qualities[response] = draw.gauss(_QUALITIES[helpfulness], _QUALITY_NOISE)
    return prompt.format_map(details), case["category"], qualities


def _draw_details(draw: random.Random) -> dict[str, object]:
    day, next_day = draw.sample(_WEEKDAYS, 2)
    return {
        "amount": draw.randint(120, 980),
        "fee": draw.randint(15, 60),
        "few": draw.randint(3, 5),
        "hour": draw.randint(3, 6),
        "hours": draw.randint(6, 40),
        "days": draw.randint(4, 14),
        "weeks": draw.randint(2, 8),
        "day": day,
        "next_day": next_day,
    }


def _write_frame(draw: random.Random, case: dict[str, Any], mood: str) -> tuple[str, str]:
    """Return the opening and the closing, which carry all of a response's warmth."""
    phrases = phrase_book()
    warmth = draw.choice(_WARMTHS)
    if warmth in phrases["opening"]:
        return draw.choice(phrases["opening"][warmth]), draw.choice(phrases["closing"][warmth])
    opening = draw.choice(case["acknowledgement"])
    if warmth == "personal":
        return opening, ""
    staying, question = (draw.choice(phrases["presence"][part]) for part in (mood, "question"))
    return opening, f"{question} {staying}"


def _write_body(draw: random.Random, case: dict[str, Any], kind: str, helpfulness: str) -> list[str]:
    """Return the sentences that carry a response's help, then its asides."""
    phrases = phrase_book()
    lead = case.get(helpfulness) or draw.choice(phrases[f"{kind}_lead"][helpfulness])
    sequel = draw.choice(phrases[f"{kind}_sequel"][helpfulness])
    return [lead, sequel, *draw.sample(phrases["padding"]["aside"], draw.randint(0, _MOST_ASIDES))]


def _lay_out(draw: random.Random, opening: str, body: list[str], closing: str) -> str:
    layout = draw.choice(_LAYOUTS)
    if layout == "prose":
        return _join([opening, *body, closing])
    if layout == "bold":
        return _join([opening, f"**{body[0]}**", *body[1:], closing])
    heading = f"**{draw.choice(phrase_book()['padding']['heading'])}**" if layout == "headed list" else ""
    bullets = "\n".join(f"- {sentence}" for sentence in body)
    return _join([opening, heading, bullets, closing], separator="\n\n")


def _join(parts: list[str], separator: str = " ") -> str:
    return separator.join(filter(None, parts))


def add_manners(pairs: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The pairs with sentences added, and a column for each manner: 1 where only a has it, -1 where only b does.

    Each manner is drawn independently of all else, once for each response, however many pairs it is in.
    """
    both = pd.concat([pairs["prompt"] + pairs[f"response_{side}"] for side in "ab"])
    response = pd.factorize(both)[0].reshape(2, -1)
    texts = pairs[["response_a", "response_b"]].to_numpy(dtype=object).T
    gaps = {}
    for name, manner in _read("manners").items():
        count = response.max(initial=0) + 1
        has_it = (rng.random(count) < manner["share"])[response]
        sentence = rng.choice(np.array(manner["sentences"], dtype=object), count)[response]
        longer = sentence + "\n\n" + texts if manner["place"] == "start" else texts + "\n\n" + sentence
        texts = np.where(has_it, longer, texts)
        gaps[name] = has_it[0].astype(float) - has_it[1]
    written = pairs.assign(response_a=texts[0], response_b=texts[1], **gaps)
    return written.astype({"response_a": str, "response_b": str})
