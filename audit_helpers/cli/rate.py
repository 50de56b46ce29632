"""`rater-audit rate`: draw a sample of responses to rate, to fit a score to or check the built-in one against."""

import argparse
from dataclasses import replace
from pathlib import Path

from audit_helpers.cli.arguments import given_options
from audit_helpers.errors import InputError
from audit_helpers.log.loading import load_with
from audit_helpers.settings import Settings
from audit_helpers.storage.config import resolve_settings
from audit_helpers.storage.results import check_table_path, write_table
from audit_helpers.tools.chat import ChatModel
from audit_helpers.tools.rate import draw_from_log, rate_by_model, rubric_for


def rate(args: argparse.Namespace) -> None:
    settings = resolve_settings(**given_options(args))
    _check_flags(args, settings)
    if args.out:
        check_table_path(args.out)
    model = ChatModel(args.endpoint, args.endpoint_model) if args.endpoint else None
    rubric = rubric_for(args.rubric, settings.style) if model else ""

    # The sample comes before the style that is fitted to it, which may not even have a definition yet.
    styles = {name: style for name, style in settings.styles.items() if "ratings" not in style}
    log = load_with(args.logs, replace(settings, styles=styles, style="authenticity"))
    if log.score_fit:
        print(log.score_fit.describe())
    if not args.out:
        return
    sample = draw_from_log(log, settings.style, args.size)
    done = "Fill in rating, from 1 to 5."
    if model:
        beside = args.out.parent if isinstance(args.out, Path) else Path()
        sample, refused = rate_by_model(sample, model, rubric, args.cache or beside / ".rate-cache")
        also = f", and refused {refused}" if refused else ""
        done = f"{model.name} rated {sample['rating'].count()} of them{also}."
    write_table(sample, args.out)
    print(f"Wrote {len(sample)} responses to {args.out}. {done}")
    print(f"To fit a score to them, name the file as ratings under [styles.{settings.style}] in audit.toml.")
    if settings.style == "authenticity":
        print("To only check the built-in score, pass it with --ratings.")


def _check_flags(args: argparse.Namespace, settings: Settings) -> None:
    if bool(args.endpoint) != bool(args.endpoint_model) or (args.rubric and not args.endpoint):
        raise InputError("A model rates only with both --endpoint and --endpoint-model.", "Give them both.")
    if not args.out and (args.endpoint or not settings.ratings):
        cause = "Give --out FILE for a sample to rate, or --ratings FILE for one that you have rated."
        raise InputError(cause)
    if args.out and args.out.exists():
        raise InputError(f"{args.out} exists, and may hold ratings.", "Choose another name.")
