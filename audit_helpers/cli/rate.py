"""`rater-audit rate`: draw a sample of responses to rate, to fit a score to or check the built-in one against."""

import argparse
from dataclasses import replace
from pathlib import Path

from audit_helpers.cli.arguments import given_options
from audit_helpers.errors import InputError
from audit_helpers.log.loading import load_with
from audit_helpers.reading.files.text import read_text
from audit_helpers.settings import Settings
from audit_helpers.storage.config import resolve_settings
from audit_helpers.storage.table_files import check_table_path, write_table
from audit_helpers.tools.chat import ChatModel
from audit_helpers.tools.rate import AUTHENTICITY_RUBRIC, draw_from_log, rate_by_model


def rate(args: argparse.Namespace) -> int:

    settings = resolve_settings(**given_options(args))
    _check_flags(args, settings)
    if args.out:
        check_table_path(args.out)
    model = ChatModel(args.endpoint, args.endpoint_model) if args.endpoint else None
    rubric = _rubric(args.rubric, settings.style) if model else ""

    log = load_with(args.logs, _without_fitted_styles(settings))
    if log.score_fit:
        print(log.score_fit.describe())
    if not args.out:
        return 0
    sample = draw_from_log(log, settings.style, args.size)
    if model:
        beside = args.out.parent if isinstance(args.out, Path) else Path()
        sample, refused = rate_by_model(sample, model, rubric, args.cache or beside / ".rate-cache")
    write_table(sample, args.out)
    if model:
        done = f"rated {sample['rating'].count()} of them" + (f", and refused {refused}" if refused else "")
        print(f"Wrote {len(sample)} responses to {args.out}. {model.name} {done}.")
    else:
        print(f"Wrote {len(sample)} responses to {args.out}. Fill in rating, from 1 to 5.")
    print(f"To fit a score to them, name the file as ratings under [styles.{settings.style}] in audit.toml.")
    if settings.style == "authenticity":
        print("To only check the built-in score, pass it with --ratings.")
    return 0


def _check_flags(args: argparse.Namespace, settings: Settings) -> None:
    if bool(args.endpoint) != bool(args.endpoint_model) or (args.rubric and not args.endpoint):
        raise InputError("A model rates only with both --endpoint and --endpoint-model.", "Give them both.")
    if not args.out and (args.endpoint or not settings.ratings):
        raise InputError(
            "Give --out FILE for a sample to rate, or --ratings FILE for one that you have rated."
        )
    if args.out and args.out.exists():
        raise InputError(f"{args.out} exists, and may hold ratings.", "Choose another name.")


def _rubric(path: Path | None, style: str) -> str:

    if path is None and style == "authenticity":
        return AUTHENTICITY_RUBRIC
    remedy = f"Give --rubric a text file that says what 1 to 5 mean for {style}."
    if path is None:
        raise InputError(f"There is no built-in rubric for {style}.", remedy)
    rubric = read_text(path) if path.is_file() else ""
    if not rubric.strip():
        raise InputError(f"{path} is missing, or holds no text.", remedy)
    return rubric


def _without_fitted_styles(settings: Settings) -> Settings:
    """The sample comes before the style that is fitted to it, which may not even have a definition yet."""
    styles = {name: style for name, style in settings.styles.items() if "ratings" not in style}
    return replace(settings, styles=styles, style="authenticity")
