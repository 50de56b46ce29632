"""Post JSON to an address that the user named, and to no other."""

import ipaddress
from typing import Any
from urllib.parse import urlsplit

import requests


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return usable and all("!" <= character <= "~" for character in url)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def post_json(url: str, body: dict[str, Any], *, timeout: float, key: str = "") -> requests.Response:
    """The answer, whatever its status, with its body still to be read. A redirect is not followed: the
    message would be lost, and the key would go where nobody named.

    A `requests.RequestException` quotes the URL, so show only its type.
    """

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        # As `auth`, so that no login from ~/.netrc is sent in its place.
        if key:
            request.headers["Authorization"] = f"Bearer {key}"
        return request

    with requests.Session() as session:
        session.headers["User-Agent"] = "rater-audit"
        # A proxy has no business with a key that goes unencrypted to this machine.
        proxies = {"http": "", "https": "", "all": ""} if is_loopback(url) else None
        return session.post(
            url, json=body, auth=sign, timeout=timeout, proxies=proxies, allow_redirects=False, stream=True
        )
