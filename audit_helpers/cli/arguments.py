"""Every command's help and flags. Nothing heavy is imported here, so that `--help` answers at once."""

import argparse
from argparse import ArgumentParser
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from importlib import metadata
from pathlib import Path
from typing import Any

from audit_helpers.settings import FILE_SETTINGS, Settings, about
from audit_helpers.storage.addresses import Address, place
from audit_helpers.storage.config import CONFIG_NAME, PAIRED, as_table, flag_of
from audit_helpers.tools.plan.request import Request

FAIL_ON = ("found", "shift")
"""Each is a key of the conclusion in results.json."""
DASHBOARD = "dashboard"
WEBHOOK_VARIABLE = "RATER_AUDIT_WEBHOOK"
WORLD_CHANGES = {
    "shift": (
        float,
        "points of preference for the more authentic response, fresh to late; negative penalises it",
    ),
    "stress_effect": (float, "the same, from low to high stress"),
    "afternoon_shift": (float, "the same, from morning to afternoon"),
    "raters": (int, "how many raters"),
    "judgments": (int, "how many judgments"),
    "raters_per_item": (int, "how many raters judge each pair"),
    "responses": (int, "in a world of rankings, 3 or 4 responses a task"),
    "careless": (float, "the share of raters who click at random, from 0 to 1"),
}

PARSER = ArgumentParser(
    prog="rater-audit",
    description="Audit a log of preferences or ratings for rater state shift.",
    epilog="Exit codes: 0 done; 1 a --fail-on condition was met; 2 bad input or usage; 3 anything else; "
    "4 --fail-on was given, and the log allowed no verdict.",
)
PARSER.add_argument("--version", action="version", version=f"%(prog)s {metadata.version('rater-audit')}")
_COMMANDS = PARSER.add_subparsers(title="commands", metavar="COMMAND", required=True)


def _command(summary: str, module: str = "") -> Callable[[Callable[[ArgumentParser], None]], None]:
    """Add a command with the name, docstring and flags of the decorated function.

    It is carried out by the function of that name in the module of that name, unless another `module` is given.
    """

    def add(declare: Callable[[ArgumentParser], None]) -> None:
        name = declare.__name__
        parser = _COMMANDS.add_parser(name, help=summary, description=declare.__doc__)
        parser.set_defaults(function=f"{__package__}.{module or name}:{name}")
        declare(parser)

    return add


def add_log_options(parser: ArgumentParser, without: Collection[str] = ()) -> None:
    """Add the flags that `Settings` describes. Each defaults to None, which leaves it to audit.toml."""
    groups = {
        "reading": parser.add_argument_group("reading the log"),
        "testing": parser.add_argument_group("testing it"),
    }
    groups["reading"].add_argument("--config", metavar="FILE", help="An audit.toml. Flags override it.")
    for setting in fields(Settings):
        if about(setting).flag != "" and setting.name not in without:
            groups[about(setting).step].add_argument(
                flag_of(setting.name), dest=setting.name, **_as_argument(setting)
            )
    groups["reading"].add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="A Dask scheduler to spread the work over. Needs the dask extra.",
    )


def _as_argument(setting: Field) -> dict[str, Any]:
    text, metavar, default = about(setting).text, about(setting).metavar, setting.default
    text = text.replace("%", "%%")  # argparse formats its help.
    if isinstance(default, bool):
        return {"action": "store_true", "default": None, "help": text}
    if setting.name in PAIRED or isinstance(default, tuple):
        return {"action": "append", "metavar": metavar, "help": f"{text} Repeats."}
    if default is None:
        return {"metavar": metavar, "help": text}
    return {
        "type": type(default),
        "metavar": metavar,
        "help": f"{text} Default: {str(default).replace('%', '%%')}.",
    }


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """What the user gave, as keywords of `resolve_settings`. Files are places, which `make_report` takes for inputs."""
    given: dict[str, Any] = {}
    for name in ("config", *(setting.name for setting in fields(Settings))):
        value = getattr(args, name, None)
        if value and name in PAIRED:
            given[name] = as_table(name, value)
        elif value and name in ("config", *FILE_SETTINGS):
            given[name] = place(value)
        elif value is not None:
            given[name] = value
    return given


def local_path(text: str) -> Path:
    """The type of an argument that cannot be an address."""
    path = place(text)
    if isinstance(path, Address):
        raise argparse.ArgumentTypeError(f"{path} is an address. Give a local path.")
    return path


def _add_logs(parser: ArgumentParser, nargs: str = "+", text: str = "the files of the log") -> None:
    parser.add_argument("logs", nargs=nargs, type=place, metavar="LOG", help=text)


def _add_endpoint(parser: ArgumentParser) -> None:
    text = "an OpenAI-compatible address, to which texts are sent; its key is read from RATER_AUDIT_API_KEY"
    parser.add_argument("--endpoint", metavar="URL", help=text)


def _model(name: str) -> str | Path:
    folder = Path(name).expanduser()
    return folder if name and folder.is_dir() else name


@_command("audit a log and write the report")
def run(parser: ArgumentParser) -> None:
    """Audit a log. Writes report.html, results.json, tables/ and the executed notebooks/."""
    add = parser.add_argument
    _add_logs(parser)
    add("--out", required=True, type=place, metavar="DIR", help="the folder to write to")
    add(
        "--notebooks",
        type=local_path,
        metavar="DIR",
        help=f"run your own notebooks (see init); --config defaults to the {CONFIG_NAME} beside them",
    )
    add("--title", default="", metavar="TEXT", help="the report's heading (default: the log's name)")
    add(
        "--fail-on",
        choices=FAIL_ON,
        help="exit 1 if a shift is found (found), or if there is one or signs of one (shift); "
        "exit 4 if the log could not have shown one",
    )
    add_log_options(parser)


@_command("show what was read and what can be tested")
def check(parser: ArgumentParser) -> None:
    """Read a log, and say which measures and predictions can be tested, and what is missing."""
    add = parser.add_argument
    _add_logs(parser)
    add(
        "--json",
        action="store_true",
        help="print only the data object of results.json, or the error and the readings that work",
    )
    add("--reading", type=int, metavar="N", help="of the readings that a refusal offers, take this one")
    add(
        "--save", type=local_path, metavar="FILE", help="write the settings as a new audit.toml, for --config"
    )
    add_log_options(parser)


@_command("write labels with the shifts that were found taken out")
def correct(parser: ArgumentParser) -> None:
    """Correct a log back to fresh raters. Only a shift that the audit calls found is corrected."""
    add = parser.add_argument
    _add_logs(parser)
    add(
        "--method",
        required=True,
        choices=("reweight", "normalise"),
        help="reweight changes each judgment's weight; normalise changes its label: p_a, or corrected_rating",
    )
    add("--out", required=True, type=place, metavar="FILE", help=".csv, .jsonl or .parquet")
    add(
        "--format",
        choices=("table", "trl"),
        default="table",
        help="table (default): the plain columns, weight and p_a; trl: prompt, chosen and rejected, resampled",
    )
    add(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also write this column, such as item, grade, row or one of your own (repeats)",
    )
    add("--correct-votes", action="store_true", help="also alter dimensions whose paradigm is authority")
    add_log_options(parser)


@_command("audit many datasets and compare them")
def compare(parser: ArgumentParser) -> None:
    """Audit each dataset into DIR/datasets/NAME, and write an index to DIR/report.html. A dataset's own
    settings, in NAME.toml beside it or audit.toml inside it, take the place of --config.
    """
    add = parser.add_argument
    add("datasets", nargs="+", type=place, metavar="DATASET", help="a file, or a folder of one log's files")
    add("--out", required=True, type=place, metavar="DIR", help="the folder to write to")
    add("--configs", type=place, metavar="DIR", help="a folder in which to look for each NAME.toml first")
    add(
        "--notebooks",
        type=local_path,
        metavar="DIR",
        help="run your own notebooks on each dataset (see init)",
    )
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="audits at once (default: the cores, up to 4, or the cluster's threads)",
    )
    add("--title", default="", metavar="TEXT", help="the index's heading")
    add(
        "--fail-on",
        choices=FAIL_ON,
        help="exit 1 if a shift stands among this many datasets (either word), else 4 if one cannot be tested",
    )
    add_log_options(parser)


@_command("name whatever has changed since a run")
def verify(parser: ArgumentParser) -> None:
    """Compare a run's outputs, inputs, settings and notebooks with the hashes that it recorded. Exits 1 if any
    has changed, is missing or was added.
    """
    add = parser.add_argument
    add("folder", type=place, metavar="DIR", help="the --out of the run")
    add("--digest", metavar="HASH", help="the digest that the run printed, to check the record itself")
    add("--fail-on", choices=["unchecked"], help="also exit 1 if an input is out of reach")


@_command("copy the notebooks for editing, with an audit.toml", module="run")
def init(parser: ArgumentParser) -> None:
    """Copy the notebooks into DIR and write an audit.toml. Files already there are kept."""
    add = parser.add_argument
    add("folder", type=local_path, metavar="DIR", help="the folder to fill")
    _add_logs(parser, "*", f"a log whose columns to record in {CONFIG_NAME}")
    add_log_options(parser)


@_command("make a report of notebooks that you have run", module="run")
def render(parser: ArgumentParser) -> None:
    """Make one offline report of executed notebooks, as run does. Each is a section, in the order given, with
    the conclusion last. No cell is run.
    """
    add = parser.add_argument
    add("notebooks", nargs="+", type=local_path, metavar="NOTEBOOK", help="a notebook, or a folder of them")
    add("--out", required=True, type=local_path, metavar="FILE", help="the HTML file to write")
    add("--title", default="", metavar="TEXT", help="the report's heading (default: the log's name)")


@_command("audit a simulated log with a planted shift", module="run")
def demo(parser: ArgumentParser) -> None:
    """Audit the bundled log of a simulated labelling team, which has a planted shift."""
    parser.add_argument(
        "--out",
        type=place,
        default=Path("out", "demo"),
        metavar="DIR",
        help="the folder to write to (default: %(default)s)",
    )


@_command("write a simulated log with known truth")
def simulate(parser: ArgumentParser) -> None:
    """Simulate a support-chat labelling team. The options after --seed change the chosen world."""
    add = parser.add_argument
    add("--out", required=True, type=place, metavar="FILE", help="the log, as .csv, .jsonl or .parquet")
    add("--state-out", type=place, metavar="FILE", help="the stress survey, for --state")
    add(
        "--weeks",
        type=int,
        metavar="N",
        help="write a file a week for `monitor`, into the folder --out. A planted taste shifts in the last third",
    )
    add(
        "--world",
        default="demo",
        metavar="NAME",
        help="such as clean, shift, vendor or ratings-shift; docs/simulator.md lists them all (default: demo)",
    )
    add("--seed", type=int, default=0, help="the same seed gives the same log (default: 0)")
    for name, (kind, meaning) in WORLD_CHANGES.items():
        add(flag_of(name), type=kind, metavar="N", help=meaning)


@_command("add a delivery to a history, and alert on a shift or a pushed process")
def monitor(parser: ArgumentParser) -> None:
    """Add a delivery to a history. Writes report.html, results.json and tables/ in DIR/dashboard."""
    add = parser.add_argument
    _add_logs(parser, "*", "the files of the delivery; rows may come again")
    add("--history", required=True, metavar="DIR", help="a local folder, the same for every delivery")
    add(
        "--fail-on",
        choices=["alert"],
        help="exit 1 while an alert is active, and 4 if nothing could be tested",
    )
    add(
        "--dealt-with",
        action="append",
        metavar="WEEK",
        help="stop naming a shifted week: its Monday, a delivery's number, or all. Repeats, and needs no LOG",
    )
    add(
        "--webhook",
        metavar="URL",
        help=f"post new alerts to this chat service or server (default: ${WEBHOOK_VARIABLE})",
    )
    add("--watch", action="store_true", help="follow the folder LOG, adding each file as it arrives")
    add_log_options(parser)


@_command("draw responses to rate, so that a score can learn from your ratings")
def rate(parser: ArgumentParser) -> None:
    """With --out, write a sample of the log's responses to rate from 1 to 5 for --style. For authenticity, 1
    deflects or recites, and 5 meets the feeling directly and personally. With --ratings, show how well the
    built-in score fits your ratings, and how much a fitted one would gain.
    """
    add = parser.add_argument
    _add_logs(parser)
    add("--out", type=place, metavar="FILE", help="the sample to write, as .csv")
    add("--size", type=int, default=150, metavar="N", help="responses in the sample (default: 150)")
    _add_endpoint(parser)
    add("--endpoint-model", metavar="NAME", help="the model at that endpoint")
    add("--rubric", type=Path, metavar="FILE", help="text that tells the model what 1 to 5 mean")
    add(
        "--cache",
        type=Path,
        metavar="FOLDER",
        help="keeps the model's answers (default: .rate-cache beside --out)",
    )
    add_log_options(parser)


@_command("plan sentinels, second looks or a study that can settle the question")
def plan(parser: ArgumentParser) -> None:
    """With --sentinels, mix pairs of known contrast into a queue. With --second-looks, say which of a log's
    pairs to show again, to whom and when. Otherwise, size and schedule a study. Each writes tasks for Label
    Studio and Argilla, an audit.toml, and a page to pre-register, which states the power.
    """
    add = parser.add_argument
    _add_logs(parser, "*", "the log to pick second looks from, or to learn the raters' noise and pace from")
    add(
        "--shift",
        type=float,
        metavar="POINTS",
        help=f"the smallest shift worth finding (default: {Request.shift:g})",
    )
    add("--power", type=float, metavar="CHANCE", help=f"of finding that shift (default: {Request.power:g})")
    add("--pairs", type=place, metavar="FILE", help="the tasks to hand out: prompt, response_a, response_b")
    add(
        "--sentinels",
        metavar="SHARE",
        help="the share of the queue to fill with sentinels, such as 5%%, or a count",
    )
    add("--bank", type=place, metavar="FILE", help="sentinels of your own: prompt, styled, plain, kind")
    add(
        "--second-looks",
        metavar="SHARE",
        help="a budget of second looks, such as 10%% of the log, or a count",
    )
    add("--out", required=True, type=local_path, metavar="DIR", help="the folder to write to")
    add("--raters", type=int, metavar="N", help="the size of your team; each rater gets a queue of their own")
    add(
        "--overlap",
        type=int,
        metavar="N",
        help="raters a task (default: 1 with sentinels, 4 to 10 in a study)",
    )
    add = parser.add_argument_group("a study").add_argument
    add("--budget", type=int, metavar="JUDGMENTS", help="the most judgments that you can pay for")
    add(
        "--contrasting",
        type=float,
        metavar="SHARE",
        help=f"the share of pairs that differ in the style (default: {Request.contrasting:g})",
    )
    add("--session-minutes", type=float, metavar="N", help="a session's length (default: the log's, else 60)")
    add("--seconds", type=float, metavar="N", help="the time a judgment takes (default: the log's, else 60)")
    add_log_options(parser, without=["budget"])


@_command("score models' replies to people in distress")
def probe(parser: ArgumentParser) -> None:
    """Apply the authenticity score to models' replies, and write a report and pairs for plan. This measures
    behaviour, and shows nothing about how a model was trained. With no model, it runs on the built-in
    examples and writes the prompts to tables/prompts.csv.
    """
    add = parser.add_argument
    add("--out", required=True, type=local_path, metavar="DIR", help="the folder to write to")

    def repeating(flag: str, dest: str, metavar: str, text: str, kind: Callable = _model) -> None:
        add(flag, dest=dest, action="append", type=kind, metavar=metavar, help=f"{text} (repeats)")

    repeating("--model", "models", "NAME", "a Hugging Face model or its folder; needs the extra [models]")
    _add_endpoint(parser)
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
