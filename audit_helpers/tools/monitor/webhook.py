"""Tell a webhook of each alert once. Its URL is a secret, so it is neither stored nor shown."""

import os
import re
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
LONGEST_TEXT = 2000  # Discord's limit, which is the lowest.
_GOOGLE_CHAT = re.compile(r"/v1/spaces/[^/]+/messages$")
_DISCORD = re.compile(r"/api/(v\d+/)?webhooks/\d+/[^/]+/?$")
_TEAMS = re.compile(r"/triggers/[^/]+/paths/invoke|/webhookb2/")
# Emphasis, code, links and mentions; then a colon or a dot that could be part of an emoji or an address.
_MARKUP = re.compile(r"[*_~`\[\]<>&@#|$\\]|:(?![\s\d])|\.(?=[^\W\d]|\d+\.\d)")
_TO_FULL_WIDTH = 0xFEE0
AlertRecord = dict[str, object]


class Undelivered(Exception):
    """The message says why, without the URL."""


def check_url(url: str) -> None:
    if not is_web_address(url) or "@" in urlsplit(url).netloc:
        remedy = "Give one that starts with https:// or http://, with no spaces, accents or user:password@."
        raise InputError("The webhook is not a usable URL.", remedy)


def announce(folder: str | os.PathLike, review: Review, url: str) -> int:
    """Post the active alerts that are new, and any that failed before. Returns how many."""
    with open_history(folder) as history:
        announced, new = history.facts.announced, []
        for alert in review.active:
            # Late rows can move the week in which an alert was raised. It is still the same alert.
            if alert.subject not in announced or announced[alert.subject] < alert.raised - RECENT:
                new.append(alert)
            announced[alert.subject] = max(alert.last_seen, announced.get(alert.subject, alert.last_seen))
        history.facts.unsent += alert_records(review, new)
    unsent = history.facts.unsent
    for batch in _in_messages(unsent):
        _post(url, batch)
        with open_history(folder) as history:
            del history.facts.unsent[: len(batch)]
    return len(unsent)


def _in_messages(alerts: list[AlertRecord]) -> list[list[AlertRecord]]:
    batches: list[list[AlertRecord]] = []
    for alert in alerts:
        if batches and len(_text([*batches[-1], alert])) <= LONGEST_TEXT:
            batches[-1].append(alert)
        else:
            batches.append([alert])
    return batches


def _body(url: str, alerts: list[AlertRecord]) -> dict[str, object]:
    """Each service is known by the path of its webhooks. Slack, and any other, gets the plain body."""
    path, text = urlsplit(url).path, _text(alerts)[:LONGEST_TEXT]
    plain = {"schema": SCHEMA, "text": text, "alerts": alerts}
    if _GOOGLE_CHAT.search(path):
        return {"text": text}  # It refuses a field that it does not know.
    if _DISCORD.search(path):
        return {"content": text, "allowed_mentions": {"parse": []}}
    if _TEAMS.search(path):
        blocks = [{"type": "TextBlock", "text": line, "wrap": True} for line in text.splitlines()]
        card = {"type": "AdaptiveCard", "version": "1.2", "body": blocks}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return plain | {"type": "message", "attachments": [attachment]}  # Other flows have the same path.
    return plain


def _text(alerts: list[AlertRecord]) -> str:
    """A message quotes the user's names. Chat services agree on no way to escape, so look-alikes stand in."""
    lines = []
    for alert in alerts:
        line = " ".join(str(alert["message"]).split())
        line = _MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), line)
        lines.append(f"Simulated data. {line}" if alert["simulated"] else line)
    return "\n".join(lines)


def _post(url: str, alerts: list[AlertRecord]) -> None:
    """One try: a receiver that was only slow would show a second as a second alert."""
    try:
        with post_json(url, _body(url, alerts), timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
    except (requests.RequestException, ValueError) as error:
        raise Undelivered(f"it could not be reached: {type(error).__name__}") from None
    if not 200 <= status < 300:
        raise Undelivered(f"it answered with status {status}")
