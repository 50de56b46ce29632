"""What the webhook and the chat client both need of HTTP."""

import urllib.request
from typing import Any


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one with a GET: the message would be lost, and any key would go where nobody named."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None
