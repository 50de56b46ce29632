"""Tell a webhook of each alert once. Its URL is a secret, so it is neither stored nor shown."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import requests

from audit_helpers.errors import InputError
from audit_helpers.tools.monitor.alerts import RECENT
from audit_helpers.tools.monitor.history import open_history
from audit_helpers.tools.monitor.review import Review
from audit_helpers.tools.monitor.tables import alert_records
from audit_helpers.tools.web import is_web_address, post_json

SCHEMA = 1
TIMEOUT_SECONDS = 10
# Emphasis, code, links and mentions; then a colon or a dot that could be part of an emoji or an address.
_MARKUP = re.compile(r"[*_~`\[\]<>&@#|$\\]|:(?![\s\d])|\.(?=[^\W\d]|\d+\.\d)")
_TO_FULL_WIDTH = 0xFEE0


class Undelivered(Exception):
    """The message says why, without the URL."""


def check_url(url: str) -> None:
    if not is_web_address(url) or "@" in urlsplit(url).netloc:
        raise InputError(
            "The webhook is not a usable URL. Give one that starts with https:// or http://, "
            "with no spaces, accents or user:password@."
        )


def announce(folder: str | os.PathLike, review: Review, url: str) -> int:
    """Post the active alerts that are new, and any that failed before. Returns how many."""
    with open_history(folder) as history:
        announced, waiting = history.fact("announced", {}), history.fact("unsent", [])
        new = []
        for alert in review.active:
            # Late rows can move the week in which an alert was raised. It is still the same alert.
            if alert.subject not in announced or announced[alert.subject] < alert.raised - RECENT:
                new.append(alert)
            announced[alert.subject] = max(alert.last_seen, announced.get(alert.subject, alert.last_seen))
        waiting += alert_records(review, new)
        history.set_fact("announced", announced)
        history.set_fact("unsent", waiting)
    if waiting:
        text = "\n".join(_as_plain_text(alert) for alert in waiting)
        _post(url, {"schema": SCHEMA, "text": text, "alerts": waiting})
        with open_history(folder) as history:
            history.set_fact("unsent", [])
    return len(waiting)


def _as_plain_text(alert: dict[str, Any]) -> str:
    """A message quotes the user's names. Chat services agree on no way to escape, so look-alikes stand in."""
    text = " ".join(alert["message"].split())
    text = _MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), text)
    return f"Simulated data. {text}" if alert["simulated"] else text


def _post(url: str, message: dict[str, Any]) -> None:
    """One try: a receiver that was only slow would show a second as a second alert."""
    try:
        with post_json(url, message, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
    except (requests.RequestException, ValueError) as error:
        raise Undelivered(f"it could not be reached: {type(error).__name__}") from None
    if not 200 <= status < 300:
        raise Undelivered(f"it answered with status {status}")
