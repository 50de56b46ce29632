"""Render executed notebooks as one HTML file that needs no network."""

import base64
import hashlib
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from audit_helpers.report.cell_html import CODE_FORMATTER
from audit_helpers.report.layout import lay_out
from audit_helpers.report.series import Notebook

FOLDER = Path(__file__).parent
STYLE_SHEETS = ("page.css", "views.css")


def render_page(notebooks: Sequence[Notebook], *, title: str, bundle: str) -> str:
    """The report. `bundle` is the script from `vega_bundle`."""
    scripts = [bundle, _read("page.js")]
    styles = [_read(name) for name in STYLE_SHEETS if (FOLDER / name).is_file()]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_read("page.html.j2")).render(
        title=title,
        layout=lay_out(notebooks),
        styles=[*CODE_FORMATTER.get_token_style_defs(".source"), *styles],
        scripts=scripts,
        policy=_content_security_policy(scripts),
    )


@cache
def vega_bundle() -> str:
    """Vega, Vega-Lite and Vega-Embed as the text of one script element."""
    # Bundling holds the GIL for seconds, so only another process can do it while the notebooks run.
    code = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"
    script = subprocess.run(
        [sys.executable, "-P", "-c", code], capture_output=True, check=True
    ).stdout.decode()
    # A browser normalises line ends before it hashes a script, and these two sequences would cut one short.
    return re.sub(r"<(?=/script|!--)", r"\\x3C", re.sub(r"\r\n?", "\n", script), flags=re.IGNORECASE)


def _content_security_policy(scripts: Sequence[str]) -> str:
    """Only these scripts may run and nothing may be fetched, whatever a response in the log holds."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _read(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")
