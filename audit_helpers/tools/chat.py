"""Ask a chat endpoint in OpenAI's format, and keep any model's answers so that a stopped run can go on."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
import urllib3
from tqdm import tqdm

from audit_helpers.errors import InputError
from audit_helpers.scoring.batches import without_thinking
from audit_helpers.tools.web import is_loopback, is_web_address, post_json

KEY_VARIABLE = "RATER_AUDIT_API_KEY"
ATTEMPTS, TIMEOUT, LONGEST_WAIT = 6, 120.0, 120
LARGEST_REPLY = 10_000_000
_PASSING = (408, 409, 429)
_THINKING_PARTS = ("thinking", "reasoning", "redacted_thinking")
_FILTERED = re.compile(
    r"content[_ ](filter|policy)|invalid_prompt|moderation(?!s)|flagged_input|(input|prompt) was flagged",
    re.I,
)
# gpt-oss thinks in a channel of its own. Where a server strips the special tokens, only the channels' names are left.
_HARMONY = re.compile(
    r"\A.*assistantfinal|\Aanalysis[A-Z].*"
    r"|<\|channel\|>(analysis|commentary).*?(<\|end\|>|(?=<\|channel\|>)|\Z)"
    r"|<\|start\|>assistant|<\|channel\|>final<\|message\|>|<\|(end|return)\|>",
    re.DOTALL,
)


@dataclass(frozen=True)
class Reply:
    text: str
    """It may hold the model's thinking, which `answer_in` leaves out."""
    cut_off: bool = False
    """The model ran out of tokens."""
    own_temperature: bool = False
    """The model refused the temperature that was asked for, and sampled at its own."""
    refused: bool = False
    """A filter blocked the prompt or the reply, so there is no text."""


def answer_in(text: str) -> str:
    """A model's reply without its thinking."""
    return without_thinking(_HARMONY.sub("", text)).strip()


class ChatModel:
    def __init__(self, address: str, name: str) -> None:
        self.name, self._url = name, chat_url(address)
        self.identity = [self._url, name]
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self._host = urlsplit(self._url).netloc
        self._limit_name, self._takes_temperature = "max_tokens", True
        if not all("!" <= character <= "~" for character in self._key):
            raise InputError(f"{KEY_VARIABLE} holds a space or a character that no key has. Set it again.")
        if self._key and urlsplit(self._url).scheme == "http" and not is_loopback(self._url):
            cause = f"The key would go to {self._host} unencrypted."
            raise InputError(cause, f"Use https, or unset {KEY_VARIABLE}.")

    def ask(self, prompt: str, max_new_tokens: int, temperature: float) -> Reply:
        """Raises `InputError`, which never holds the key, if the endpoint refuses or keeps failing."""
        wait = 0.0
        for attempt in range(ATTEMPTS):
            time.sleep(min(wait, LONGEST_WAIT))
            body: dict[str, object] = {"model": self.name, "messages": [{"role": "user", "content": prompt}]}
            body[self._limit_name] = max_new_tokens
            if self._takes_temperature:
                body["temperature"] = temperature
            try:
                with post_json(self._url, body, timeout=TIMEOUT, key=self._key) as response:
                    said = response.raw.read(LARGEST_REPLY, decode_content=True).decode(errors="replace")
            except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
                fault, wait = type(error).__name__, 2.0**attempt
                continue
            if (status := response.status_code) == requests.codes.ok:
                if reply := self._reply_in(said):
                    return reply
                status = _status_in(said)
            fault = f"HTTP {status}"
            if status in _PASSING or status >= 500:
                wait = _seconds_in(response.headers.get("Retry-After", "")) or 2.0**attempt
            elif status in (400, 403) and _FILTERED.search(said):
                return Reply("", refused=True)  # Blocking a crisis prompt is behaviour to count.
            elif not self._adapt(status, said):
                raise self._refusal(status, said)
        raise self._error(
            f"gave no chat completion in {ATTEMPTS} tries (last: {fault}). Check the address. "
            "Run again to go on from here."
        )

    def _adapt(self, status: int, said: str) -> bool:
        """Drop or rename an option that the server complained of, as reasoning models do. Returns whether it did."""
        if status not in (requests.codes.bad_request, requests.codes.unprocessable):
            return False
        if "max_completion_tokens" in said and self._limit_name == "max_tokens":
            self._limit_name = "max_completion_tokens"
        elif "temperature" in said.lower() and self._takes_temperature:
            self._takes_temperature = False
        else:
            return False
        return True

    def _refusal(self, status: int, said: str) -> InputError:
        if 300 <= status < 400:
            return self._error(f"redirects (HTTP {status}), which is not followed. Give the final address.")
        if status in (401, 403):
            # Its own words are left out: servers quote parts of the key in them.
            return self._error(f"refused access (HTTP {status}). Put a valid key in {KEY_VARIABLE}.")
        quoted = repr(self._without_key(said)[:200])
        return self._error(f"answered HTTP {status}: {quoted}. Check the address and the model's name.")

    def _reply_in(self, said: str) -> Reply | None:
        try:
            completion = json.loads(said)
            choice = completion["choices"][0]
            text = choice["message"].get("content") or choice["message"].get("refusal") or ""
            if isinstance(text, list):
                parts = [part for part in text if part.get("type") not in _THINKING_PARTS]
                text = "".join(part.get("text", "") for part in parts)
            text = self._without_key(text.strip().encode(errors="replace").decode())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        finish = choice.get("finish_reason")
        if finish == "error" or choice.get("error") or completion.get("error"):
            return None
        if finish == "content_filter":
            return Reply("", refused=True)
        return Reply(text, cut_off=finish == "length", own_temperature=not self._takes_temperature)

    def _without_key(self, text: str) -> str:
        # Local servers take stand-ins such as "none" or "EMPTY", which are also words of a reply.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _error(self, what: str) -> InputError:
        return InputError(self._without_key(f"The endpoint at {self._host} {what}"), code="endpoint")


def _status_in(said: str) -> int:
    """Some gateways send an error under status 200, with its real status as its code. Any other is tried again."""
    if code := re.search(r'"code":\s*"?([45]\d\d)\b', said):
        return int(code[1])
    return 400 if '"error"' in said and _FILTERED.search(said) else 502


def _seconds_in(retry_after: str) -> float:
    """It may be a number, even a fraction, or a date. 0 if it is neither."""
    if re.fullmatch(r"\d*\.?\d+", retry_after.strip()):
        return float(retry_after)
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(retry_after)
    return 0.0


def chat_url(address: str) -> str:
    """The address of chat completions under a base such as https://host/v1. It never repeats a bad one."""
    if not is_web_address(address):
        raise InputError("--endpoint is not a web address. Give one such as https://HOST/v1.")
    parts = urlsplit(address)
    if "@" in parts.netloc or parts.query or parts.fragment:
        cause = "--endpoint holds a login or a query, which would be saved with the run."
        raise InputError(cause, f"Put the key in {KEY_VARIABLE}.")
    return address.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"


CACHE_FORMAT = 3
"""In format 1 a reply was its bare text. Format 2 also says how it ended, and format 3 whether it was refused."""
Question = TypeVar("Question")
Answer = TypeVar("Answer")


def answer_once(
    folder: Path,
    asked_of: Mapping[str, object],
    questions: Sequence[Question],
    answer: Callable[[list[Question]], Sequence[Answer]],
    batch_size: int,
    title: str,
) -> list[Answer]:
    """An answer for each question, calling `answer` only on those that `folder` does not hold yet.

    `asked_of` is everything else that decides an answer. It is stored only as a hash, as the questions are.
    """
    path = folder / f"{_digest(asked_of)}.answers"
    known = _read(path)
    keys = [_digest(question) for question in questions]
    waiting = {key: question for key, question in zip(keys, questions, strict=True) if key not in known}
    # Questions of like length share a batch, so that little of it is padding.
    order = sorted(waiting, key=lambda key: len(str(waiting[key])))
    if order:
        _append(path, {})  # Fail now, and not after the first slow batch.
    total = len(set(keys))
    with tqdm(desc=title, total=total, initial=total - len(order), unit="", disable=not order) as progress:
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            answers = dict(zip(batch, answer([waiting[key] for key in batch]), strict=True))
            _append(path, answers)
            known |= answers
            progress.update(len(batch))
    return [known[key] for key in keys]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _read(path: Path) -> dict[str, Any]:
    known = {}
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        try:
            entry = json.loads(line)
            if entry["format"] <= CACHE_FORMAT:
                known[entry["key"]] = entry["answer"]
        except (ValueError, KeyError, TypeError):
            continue  # A line that an interrupt cut short is asked again.
    return known


def _append(path: Path, answers: Mapping[str, object]) -> None:
    entries = ({"format": CACHE_FORMAT, "key": key, "answer": value} for key, value in answers.items())
    lines = map(json.dumps, entries)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("".join(f"\n{line}" for line in lines))
    except OSError as error:
        raise InputError(f"Cannot write in {path.parent}: {error.strerror}. Give another --cache.") from None
