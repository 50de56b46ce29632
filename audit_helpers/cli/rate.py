"""`rater-audit rate`: draw a sample of responses to rate, to fit a score to or check the built-in one against."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from audit_helpers.cli.log_options import add_log_options, given_options
from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import place

if TYPE_CHECKING:
    from audit_helpers.settings import Settings

ORDER = 50


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "rate",
        help="draw responses to rate, so that a score can learn from your ratings",
        description="With --out, write a sample of the log's responses to rate from 1 to 5 for --style. For "
        "authenticity, 1 deflects or recites, and 5 meets the feeling directly and personally. With --ratings, "
        "show how well the built-in score fits your ratings, and how much a fitted one would gain.",
    )
    add = parser.add_argument
    add("logs", nargs="+", type=place, metavar="LOG", help="the files of the log")
    add("--out", type=place, metavar="FILE", help="the sample to write, as .csv")
    add("--size", type=int, default=150, metavar="N", help="responses in the sample (default: 150)")
    add(
        "--endpoint",
        metavar="URL",
        help="an OpenAI-compatible address, to which the sample is sent for a model to rate; its key is read "
        "from RATER_AUDIT_API_KEY",
    )
    add("--endpoint-model", metavar="NAME", help="the model at that endpoint")
    add("--rubric", type=Path, metavar="FILE", help="text that tells the model what 1 to 5 mean")
    add(
        "--cache",
        type=Path,
        metavar="FOLDER",
        help="keeps the model's answers (default: .rate-cache beside --out)",
    )
    add_log_options(parser)
    parser.set_defaults(func=rate)


def rate(args: argparse.Namespace) -> int:
    from audit_helpers.log.loading import load_with
    from audit_helpers.storage.config import resolve_settings
    from audit_helpers.storage.table_files import check_table_path, write_table
    from audit_helpers.tools.chat import ChatModel
    from audit_helpers.tools.rate import draw_from_log, rate_by_model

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


def _check_flags(args: argparse.Namespace, settings: "Settings") -> None:
    if bool(args.endpoint) != bool(args.endpoint_model) or (args.rubric and not args.endpoint):
        raise InputError("A model rates only with both --endpoint and --endpoint-model.", "Give them both.")
    if not args.out and (args.endpoint or not settings.ratings):
        raise InputError(
            "Give --out FILE for a sample to rate, or --ratings FILE for one that you have rated."
        )
    if args.out and args.out.exists():
        raise InputError(f"{args.out} exists, and may hold ratings.", "Choose another name.")


def _rubric(path: Path | None, style: str) -> str:
    from audit_helpers.reading.files.text import read_text
    from audit_helpers.tools.rate import AUTHENTICITY_RUBRIC

    if path is None and style == "authenticity":
        return AUTHENTICITY_RUBRIC
    remedy = f"Give --rubric a text file that says what 1 to 5 mean for {style}."
    if path is None:
        raise InputError(f"There is no built-in rubric for {style}.", remedy)
    rubric = read_text(path) if path.is_file() else ""
    if not rubric.strip():
        raise InputError(f"{path} is missing, or holds no text.", remedy)
    return rubric


def _without_fitted_styles(settings: "Settings") -> "Settings":
    """The sample comes before the style that is fitted to it, which may not even have a definition yet."""
    styles = {name: style for name, style in settings.styles.items() if "ratings" not in style}
    return replace(settings, styles=styles, style="authenticity")
