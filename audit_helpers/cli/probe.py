"""`rater-audit probe`: measure how models reply to distress, and which replies they prefer."""

import argparse
from collections.abc import Callable
from pathlib import Path

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.log_options import local_path
from audit_helpers.cli.run import report_and_conclude

ORDER = 70
_SOURCES = (
    *("models", "endpoint", "endpoint_models", "responses", "reward_models"),
    *("likelihoods", "prompts", "max_new_tokens", "samples"),
)


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "probe",
        help="score models' replies to people in distress",
        description="Apply the authenticity score to models' replies, and write a report and pairs for plan. "
        "This measures behaviour, and shows nothing about how a model was trained. "
        "With no model, it runs on the built-in examples and writes the prompts to tables/prompts.csv.",
    )
    add = parser.add_argument
    add("--out", required=True, type=local_path, metavar="DIR", help="the folder to write to")

    def repeating(flag: str, dest: str, metavar: str, text: str, kind: Callable = _model) -> None:
        add(flag, dest=dest, action="append", type=kind, metavar=metavar, help=f"{text} (repeats)")

    repeating("--model", "models", "NAME", "a Hugging Face model or its folder; needs the extra [models]")
    add(
        "--endpoint",
        metavar="URL",
        help="an OpenAI-compatible address; its key is read from RATER_AUDIT_API_KEY",
    )
    repeating("--endpoint-model", "endpoint_models", "NAME", "a model at that endpoint", str)
    repeating(
        "--responses", "responses", "FILE", "replies made elsewhere: prompt, response, model", local_path
    )
    repeating("--reward-model", "reward_models", "NAME", "a reward model to score the matched pairs with")
    add("--likelihoods", action="store_true", help="also find each --model's preference on the matched pairs")
    add(
        "--prompts",
        type=local_path,
        metavar="FILE",
        help="your own prompts in place of the built-in set: prompt, level",
    )
    add("--max-new-tokens", type=int, default=200, metavar="N", help="the longest reply (default: 200)")
    add(
        "--samples",
        type=int,
        default=1,
        metavar="N",
        help="replies to each prompt (default: 1, the likeliest)",
    )
    add(
        "--cache",
        type=local_path,
        metavar="DIR",
        help="where answers are kept between runs (default: cache in --out)",
    )
    parser.set_defaults(func=probe)


def probe(args: argparse.Namespace) -> None:
    from audit_helpers.tools.probe.collecting import collect

    sources = {name: value for name in _SOURCES if (value := getattr(args, name)) is not None}
    cache = args.cache or args.out / "cache"
    # Here progress can be seen. The notebook then finds every answer in the cache.
    collect(cache, **sources)
    report_and_conclude(notebooks_folder() / "probe", {"cache": cache, **sources}, args.out)


def _model(name: str) -> str | Path:
    folder = Path(name).expanduser()
    return folder if name and folder.is_dir() else name
