"""`rater-audit probe`: measure how models reply to distress, and which replies they prefer."""

import argparse

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.run import report_and_conclude
from audit_helpers.tools.probe.collecting import collect


def probe(args: argparse.Namespace) -> None:
    others = ("function", "out", "cache")
    sources = {name: value for name, value in vars(args).items() if value is not None and name not in others}
    cache = args.cache or args.out / "cache"
    # Here progress can be seen. The notebook then finds every answer in the cache.
    collect(cache, **sources)
    report_and_conclude(notebooks_folder() / "probe", {"cache": cache, **sources}, args.out)
