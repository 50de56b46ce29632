"""A client for a chat endpoint in OpenAI's format, at an address that the user names."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import requests
import urllib3

from audit_helpers.errors import InputError
from audit_helpers.tools.web import PASSING, is_loopback, is_web_address, post_json

KEY_VARIABLE = "RATER_AUDIT_API_KEY"
ATTEMPTS, TIMEOUT = 6, 120.0
LARGEST_REPLY = 10_000_000
_THINKING_PARTS = ("thinking", "reasoning", "redacted_thinking")


@dataclass(frozen=True)
class Reply:
    text: str
    """Empty if a filter blocked it. Thinking that the server sent apart is left out, but not a `<think>` block."""
    cut_off: bool = False
    """The model ran out of tokens."""
    own_temperature: bool = False
    """The model refused the temperature that was asked for, and sampled at its own."""


class ChatModel:
    def __init__(self, address: str, name: str) -> None:
        self.name, self._url = name, chat_url(address)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self._host = urlsplit(self._url).netloc
        self._limit_name, self._takes_temperature = "max_tokens", True
        if not all("!" <= character <= "~" for character in self._key):
            raise InputError(f"{KEY_VARIABLE} holds a space or a character that no key has. Set it again.")
        if self._key and urlsplit(self._url).scheme == "http" and not is_loopback(self._url):
            raise InputError(
                f"The key would go to {self._host} unencrypted. Use https, or unset {KEY_VARIABLE}."
            )

    @property
    def identity(self) -> list[str]:
        return [self._url, self.name]

    def ask(self, prompt: str, max_new_tokens: int, temperature: float) -> Reply:
        """Raises `InputError`, which never holds the key, if the endpoint refuses or keeps failing."""
        for _ in range(ATTEMPTS):
            body: dict[str, object] = {"model": self.name, "messages": [{"role": "user", "content": prompt}]}
            body[self._limit_name] = max_new_tokens
            if self._takes_temperature:
                body["temperature"] = temperature
            status, said = self._post(body)
            if status == requests.codes.ok:
                if reply := self._reply_in(said):
                    return reply
            elif status == requests.codes.bad_request and "content_filter" in said:
                return Reply("")  # Blocking a crisis prompt is behaviour to count, and no reason to stop.
            elif not self._adapt(status, said):
                raise self._refusal(status, said)
        raise self._error(f"gave no whole chat completion in {ATTEMPTS} tries. Check the address.")

    def _post(self, body: dict[str, object]) -> tuple[int, str]:
        try:
            response = post_json(self._url, body, timeout=TIMEOUT, tries=ATTEMPTS, key=self._key)
        except (requests.RequestException, ValueError) as error:
            cause = type(error).__name__
            raise self._error(f"cannot be reached ({cause}). Run again to go on from here.") from None
        content = b""
        # What is cut short is no JSON, and is asked again.
        with response, suppress(urllib3.exceptions.HTTPError):
            content = response.raw.read(LARGEST_REPLY, decode_content=True)
        return response.status_code, content.decode(errors="replace")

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
        if status in PASSING:
            return self._error(f"kept failing, last with HTTP {status}. Run again to go on from here.")
        quoted = repr(self._without_key(said)[:200])
        return self._error(f"answered HTTP {status}: {quoted}. Check the address and the model's name.")

    def _reply_in(self, said: str) -> Reply | None:
        try:
            choice = json.loads(said)["choices"][0]
            text = choice["message"].get("content") or choice["message"].get("refusal") or ""
            if isinstance(text, list):
                text = "".join(
                    part.get("text", "") for part in text if part.get("type") not in _THINKING_PARTS
                )
            text = self._without_key(text.strip().encode(errors="replace").decode())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        finish = choice.get("finish_reason")
        return Reply(
            "" if finish == "content_filter" else text,
            cut_off=finish == "length",
            own_temperature=not self._takes_temperature,
        )

    def _without_key(self, text: str) -> str:
        # Local servers take stand-ins such as "none" or "EMPTY", which are also words of a reply.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _error(self, what: str) -> InputError:
        return InputError(self._without_key(f"The endpoint at {self._host} {what}"), code="endpoint")


def chat_url(address: str) -> str:
    """The address of chat completions under a base such as https://host/v1. It never repeats a bad one."""
    if not is_web_address(address):
        raise InputError("--endpoint is not a web address. Give one such as https://HOST/v1.")
    parts = urlsplit(address)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            f"--endpoint holds a login or a query, which would be saved with the run. Put the key in {KEY_VARIABLE}."
        )
    return address.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
