"""`rater-audit probe`: measure how models reply to distress, and which replies they prefer."""

import argparse

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.run import report_and_conclude
from audit_helpers.tools.probe.collecting import collect

_SOURCES = (
    *("models", "endpoint", "endpoint_models", "responses", "reward_models"),
    *("likelihoods", "prompts", "max_new_tokens", "samples"),
)


def probe(args: argparse.Namespace) -> None:
    sources = {name: value for name in _SOURCES if (value := getattr(args, name)) is not None}
    cache = args.cache or args.out / "cache"
    # Here progress can be seen. The notebook then finds every answer in the cache.
    collect(cache, **sources)
    report_and_conclude(notebooks_folder() / "probe", {"cache": cache, **sources}, args.out)
