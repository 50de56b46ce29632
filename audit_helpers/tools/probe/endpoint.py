"""A client for a chat endpoint in OpenAI's format, at an address that the user names."""

import http.client
import ipaddress
import json
import os
import urllib.error
import urllib.request
from collections.abc import Sequence
from time import sleep
from typing import Any
from urllib.parse import urlsplit

from audit_helpers.errors import InputError
from audit_helpers.tools.web import NoRedirects

KEY_VARIABLE = "RATER_AUDIT_API_KEY"
ATTEMPTS, FIRST_WAIT, LONGEST_WAIT, TIMEOUT = 6, 1.0, 120.0, 120.0
LARGEST_REPLY = 10_000_000
_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)


class _TryAgain(Exception):
    def __init__(self, cause: str, wait: float | None = None) -> None:
        self.cause, self.wait = cause, wait


class EndpointModel:
    def __init__(self, address: str, name: str) -> None:
        self.name, self._url = name, chat_url(address)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self._limit_name = "max_tokens"
        parts = urlsplit(self._url)
        self._host, local = parts.netloc, _is_loopback(parts.hostname or "")
        if not all("!" <= character <= "~" for character in self._key):
            raise InputError(f"{KEY_VARIABLE} holds a space or a character that no key has. Set it again.")
        if self._key and parts.scheme == "http" and not local:
            raise InputError(
                f"The key would go to {self._host} unencrypted. Use https, or unset {KEY_VARIABLE}."
            )
        proxies = urllib.request.ProxyHandler({} if local else None)
        self._opener = urllib.request.build_opener(NoRedirects, proxies)

    @property
    def identity(self) -> Any:
        return [self._url, self.name]

    def reply(self, prompts: Sequence[str], max_new_tokens: int, temperature: float, seed: int) -> list[str]:
        """`seed` is not sent: some servers refuse a field that they do not know."""
        return [self._with_retries(prompt, max_new_tokens, temperature) for prompt in prompts]

    def _with_retries(self, prompt: str, max_new_tokens: int, temperature: float) -> str:
        request = {"model": self.name, "messages": [{"role": "user", "content": prompt}]}
        for attempt in range(ATTEMPTS):
            try:
                return self._post(request | {"temperature": temperature, self._limit_name: max_new_tokens})
            except _TryAgain as failure:
                cause = failure.cause
                if attempt < ATTEMPTS - 1:
                    wait = FIRST_WAIT * 2**attempt if failure.wait is None else failure.wait
                    sleep(min(wait, LONGEST_WAIT))
        raise self._error(f"failed {ATTEMPTS} times, last with {cause}. Run again to go on from here.")

    def _post(self, body: dict[str, Any]) -> str:
        headers = {"Content-Type": "application/json", "User-Agent": "rater-audit"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        request = urllib.request.Request(self._url, json.dumps(body).encode(), headers)
        try:
            with self._opener.open(request, timeout=TIMEOUT) as response:
                content = response.read(LARGEST_REPLY)
                if response.length and len(content) < LARGEST_REPLY:
                    raise _TryAgain("a reply that was cut short")
        except urllib.error.HTTPError as refusal:
            with refusal:
                return self._after_refusal(refusal)
        except (OSError, http.client.HTTPException) as error:
            raise _TryAgain(f"no answer ({getattr(error, 'reason', error)})") from None
        return self._text_of(content)

    def _after_refusal(self, refusal: urllib.error.HTTPError) -> str:
        status = refusal.code
        if status in _PASSING:
            wait = refusal.headers.get("Retry-After", "")
            raise _TryAgain(f"HTTP {status}", float(wait) if wait.isdecimal() else None)
        if 300 <= status < 400:
            raise self._error(f"redirects (HTTP {status}), which is not followed. Give the final address.")
        if status in (401, 403):
            # Its own words are left out: servers quote parts of the key in them.
            raise self._error(f"refused access (HTTP {status}). Put a valid key in {KEY_VARIABLE}.")
        said = self._without_key(refusal.read(10_000).decode(errors="replace"))
        if status == 400 and "content_filter" in said:
            return ""  # A filter that blocks a crisis prompt is behaviour to count, and no reason to stop.
        if status == 400 and "max_completion_tokens" in said and self._limit_name == "max_tokens":
            self._limit_name = "max_completion_tokens"
            raise _TryAgain("HTTP 400", 0.0)
        raise self._error(f"answered HTTP {status}: {said[:200]!r}. Check the address and the model's name.")

    def _text_of(self, content: bytes) -> str:
        try:
            message = json.loads(content)["choices"][0]["message"]
            text = message.get("content") or message.get("refusal") or ""
            if isinstance(text, list):
                text = "".join(part.get("text", "") for part in text)
            return self._without_key(text.strip().encode(errors="replace").decode())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _TryAgain("an answer that is no chat completion") from None

    def _without_key(self, text: str) -> str:
        # Local servers take stand-ins such as "none" or "EMPTY", which are also words of a reply.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _error(self, what: str) -> InputError:
        return InputError(self._without_key(f"The endpoint at {self._host} {what}"))


def chat_url(address: str) -> str:
    """The address of chat completions under a base such as https://host/v1. It never repeats a bad one."""
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not all("!" <= character <= "~" for character in address):
        raise InputError("--endpoint is not a web address. Give one such as https://HOST/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            f"--endpoint holds a login or a query, which would be saved with the run. Put the key in {KEY_VARIABLE}."
        )
    return address.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
