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
_ENDPOINT = "an OpenAI-compatible address, to which texts are sent; its key is read from RATER_AUDIT_API_KEY"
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


class Flags:
    """Adds arguments to a command, in its latest group if it has one."""

    def __init__(self, parser: ArgumentParser) -> None:
        self.parser, self._add = parser, parser.add_argument

    def __call__(self, usage: str, text: str, kind: Callable | None = None, **details: Any) -> None:
        """`usage` is the name and any placeholder, as in "--out DIR"."""
        name, _, placeholder = usage.partition(" ")
        if placeholder:
            details |= {"metavar": placeholder, "type": kind}
        self._add(name, help=text, **details)

    def group(self, title: str) -> None:
        self._add = self.parser.add_argument_group(title).add_argument

    def logs(self, nargs: str = "+", text: str = "the files of the log") -> None:
        self("logs LOG", text, place, nargs=nargs)


def _command(summary: str, module: str = "") -> Callable[[Callable[[Flags], None]], None]:
    """Add a command with the name, docstring and flags of the decorated function.

    It is carried out by the function of that name in the module of that name, unless another `module` is given.
    """

    def add(declare: Callable[[Flags], None]) -> None:
        name = declare.__name__
        parser = _COMMANDS.add_parser(name, help=summary, description=declare.__doc__)
        parser.set_defaults(function=f"{__package__}.{module or name}:{name}")
        declare(Flags(parser))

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


def _model(name: str) -> str | Path:
    folder = Path(name).expanduser()
    return folder if name and folder.is_dir() else name


@_command("audit a log and write the report")
def run(add: Flags) -> None:
    """Audit a log. Writes report.html, results.json, tables/ and the executed notebooks/."""
    add.logs()
    add("--out DIR", "the folder to write to", place, required=True)
    add(
        "--notebooks DIR",
        f"run your own notebooks (see init); --config defaults to the {CONFIG_NAME} beside them",
        local_path,
    )
    add("--title TEXT", "the report's heading (default: the log's name)", default="")
    add(
        "--fail-on",
        "exit 1 if a shift is found (found), or if there is one or signs of one (shift); "
        "exit 4 if the log could not have shown one",
        choices=FAIL_ON,
    )
    add_log_options(add.parser)


@_command("show what was read and what can be tested")
def check(add: Flags) -> None:
    """Read a log, and say which measures and predictions can be tested, and what is missing."""
    add.logs()
    add(
        "--json",
        "print only the data object of results.json, or the error and the readings that work",
        action="store_true",
    )
    add("--reading N", "of the readings that a refusal offers, take this one", int)
    add("--save FILE", "write the settings as a new audit.toml, for --config", local_path)
    add_log_options(add.parser)


@_command("write labels with the shifts that were found taken out")
def correct(add: Flags) -> None:
    """Correct a log back to fresh raters. Only a shift that the audit calls found is corrected."""
    add.logs()
    add(
        "--method",
        "reweight changes each judgment's weight; normalise changes its label: p_a, or corrected_rating",
        required=True,
        choices=("reweight", "normalise"),
    )
    add("--out FILE", ".csv, .jsonl or .parquet", place, required=True)
    add(
        "--format",
        "table (default): the plain columns, weight and p_a; trl: prompt, chosen and rejected, resampled",
        choices=("table", "trl"),
        default="table",
    )
    add(
        "--keep COLUMN",
        "also write this column, such as item, grade, row or one of your own (repeats)",
        action="append",
        default=[],
    )
    add("--correct-votes", "also alter dimensions whose paradigm is authority", action="store_true")
    add_log_options(add.parser)


@_command("audit many datasets and compare them")
def compare(add: Flags) -> None:
    """Audit each dataset into DIR/datasets/NAME, and write an index to DIR/report.html. A dataset's own
    settings, in NAME.toml beside it or audit.toml inside it, take the place of --config.
    """
    add("datasets DATASET", "a file, or a folder of one log's files", place, nargs="+")
    add("--out DIR", "the folder to write to", place, required=True)
    add("--configs DIR", "a folder in which to look for each NAME.toml first", place)
    add("--notebooks DIR", "run your own notebooks on each dataset (see init)", local_path)
    add("--jobs N", "audits at once (default: the cores, up to 4, or the cluster's threads)", int)
    add("--title TEXT", "the index's heading", default="")
    add(
        "--fail-on",
        "exit 1 if a shift stands among this many datasets (either word), else 4 if one cannot be tested",
        choices=FAIL_ON,
    )
    add_log_options(add.parser)


@_command("name whatever has changed since a run")
def verify(add: Flags) -> None:
    """Compare a run's outputs, inputs, settings and notebooks with the hashes that it recorded. Exits 1 if any
    has changed, is missing or was added.
    """
    add("folder DIR", "the --out of the run", place)
    add("--digest HASH", "the digest that the run printed, to check the record itself")
    add("--fail-on", "also exit 1 if an input is out of reach", choices=["unchecked"])


@_command("copy the notebooks for editing, with an audit.toml", module="run")
def init(add: Flags) -> None:
    """Copy the notebooks into DIR and write an audit.toml. Files already there are kept."""
    add("folder DIR", "the folder to fill", local_path)
    add.logs("*", f"a log whose columns to record in {CONFIG_NAME}")
    add_log_options(add.parser)


@_command("make a report of notebooks that you have run", module="run")
def render(add: Flags) -> None:
    """Make one offline report of executed notebooks, as run does. Each is a section, in the order given, with
    the conclusion last. No cell is run.
    """
    add("notebooks NOTEBOOK", "a notebook, or a folder of them", local_path, nargs="+")
    add("--out FILE", "the HTML file to write", local_path, required=True)
    add("--title TEXT", "the report's heading (default: the log's name)", default="")


@_command("audit a simulated log with a planted shift", module="run")
def demo(add: Flags) -> None:
    """Audit the bundled log of a simulated labelling team, which has a planted shift."""
    add("--out DIR", "the folder to write to (default: %(default)s)", place, default=Path("out", "demo"))


@_command("write a simulated log with known truth")
def simulate(add: Flags) -> None:
    """Simulate a support-chat labelling team. The options after --seed change the chosen world."""
    add("--out FILE", "the log, as .csv, .jsonl or .parquet", place, required=True)
    add("--state-out FILE", "the stress survey, for --state", place)
    add(
        "--weeks N",
        "write a file a week for `monitor`, into the folder --out. A planted taste shifts in the last third",
        int,
    )
    add(
        "--world NAME",
        "such as clean, shift, vendor or ratings-shift; docs/simulator.md lists them all (default: demo)",
        default="demo",
    )
    add("--seed SEED", "the same seed gives the same log (default: 0)", int, default=0)
    for name, (kind, meaning) in WORLD_CHANGES.items():
        add(f"{flag_of(name)} N", meaning, kind)


@_command("add a delivery to a history, and alert on a shift or a pushed process")
def monitor(add: Flags) -> None:
    """Add a delivery to a history. Writes report.html, results.json and tables/ in DIR/dashboard."""
    add.logs("*", "the files of the delivery; rows may come again")
    add("--history DIR", "a local folder, the same for every delivery", required=True)
    add("--fail-on", "exit 1 while an alert is active, and 4 if nothing could be tested", choices=["alert"])
    add(
        "--dealt-with WEEK",
        "stop naming a shifted week: its Monday, a delivery's number, or all. Repeats, and needs no LOG",
        action="append",
    )
    add("--webhook URL", f"post new alerts to this chat service or server (default: ${WEBHOOK_VARIABLE})")
    add("--watch", "follow the folder LOG, adding each file as it arrives", action="store_true")
    add_log_options(add.parser)


@_command("draw responses to rate, so that a score can learn from your ratings")
def rate(add: Flags) -> None:
    """With --out, write a sample of the log's responses to rate from 1 to 5 for --style. For authenticity, 1
    deflects or recites, and 5 meets the feeling directly and personally. With --ratings, show how well the
    built-in score fits your ratings, and how much a fitted one would gain.
    """
    add.logs()
    add("--out FILE", "the sample to write, as .csv", place)
    add("--size N", "responses in the sample (default: 150)", int, default=150)
    add("--endpoint URL", _ENDPOINT)
    add("--endpoint-model NAME", "the model at that endpoint")
    add("--rubric FILE", "text that tells the model what 1 to 5 mean", Path)
    add("--cache FOLDER", "keeps the model's answers (default: .rate-cache beside --out)", Path)
    add_log_options(add.parser)


@_command("plan sentinels, second looks or a study that can settle the question")
def plan(add: Flags) -> None:
    """With --sentinels, mix pairs of known contrast into a queue. With --second-looks, say which of a log's
    pairs to show again, to whom and when. Otherwise, size and schedule a study. Each writes tasks for Label
    Studio and Argilla, an audit.toml, and a page to pre-register, which states the power.
    """
    add.logs("*", "the log to pick second looks from, or to learn the raters' noise and pace from")
    add("--shift POINTS", f"the smallest shift worth finding (default: {Request.shift:g})", float)
    add("--power CHANCE", f"of finding that shift (default: {Request.power:g})", float)
    add("--pairs FILE", "the tasks to hand out: prompt, response_a, response_b", place)
    add("--sentinels SHARE", "the share of the queue to fill with sentinels, such as 5%%, or a count")
    add("--bank FILE", "sentinels of your own: prompt, styled, plain, kind", place)
    add("--second-looks SHARE", "a budget of second looks, such as 10%% of the log, or a count")
    add("--out DIR", "the folder to write to", local_path, required=True)
    add("--raters N", "the size of your team; each rater gets a queue of their own", int)
    add("--overlap N", "raters a task (default: 1 with sentinels, 4 to 10 in a study)", int)
    add.group("a study")
    add("--budget JUDGMENTS", "the most judgments that you can pay for", int)
    add(
        "--contrasting SHARE",
        f"the share of pairs that differ in the style (default: {Request.contrasting:g})",
        float,
    )
    add("--session-minutes N", "a session's length (default: the log's, else 60)", float)
    add("--seconds N", "the time a judgment takes (default: the log's, else 60)", float)
    add_log_options(add.parser, without=["budget"])


@_command("score models' replies to people in distress")
def probe(add: Flags) -> None:
    """Apply the authenticity score to models' replies, and write a report and pairs for plan. This measures
    behaviour, and shows nothing about how a model was trained. With no model, it runs on the built-in
    examples and writes the prompts to tables/prompts.csv.
    """
    add("--out DIR", "the folder to write to", local_path, required=True)

    def repeating(usage: str, dest: str, text: str, kind: Callable = _model) -> None:
        add(usage, f"{text} (repeats)", kind, dest=dest, action="append")

    repeating("--model NAME", "models", "a Hugging Face model or its folder; needs the extra [models]")
    add("--endpoint URL", _ENDPOINT)
    repeating("--endpoint-model NAME", "endpoint_models", "a model at that endpoint", str)
    repeating("--responses FILE", "responses", "replies made elsewhere: prompt, response, model", local_path)
    repeating("--reward-model NAME", "reward_models", "a reward model to score the matched pairs with")
    add("--likelihoods", "also find each --model's preference on the matched pairs", action="store_true")
    add("--prompts FILE", "your own prompts in place of the built-in set: prompt, level", local_path)
    add("--max-new-tokens N", "the longest reply (default: 200)", int, default=200)
    add("--samples N", "replies to each prompt (default: 1, the likeliest)", int, default=1)
    add("--cache DIR", "where answers are kept between runs (default: cache in --out)", local_path)
