"""`rater-audit render`: notebooks that have been run, as one report."""

import argparse

from audit_helpers.cli.log_options import local_path
from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import is_same
from audit_helpers.storage.whole_files import writing_whole

ORDER = 32


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "render",
        help="make a report of notebooks that you have run",
        description="Make one offline report of executed notebooks, as run does. Each is a section, in the "
        "order given, with the conclusion last. No cell is run.",
    )
    parser.add_argument(
        "notebooks", nargs="+", type=local_path, metavar="NOTEBOOK", help="a notebook, or a folder of them"
    )
    parser.add_argument(
        "--out", required=True, type=local_path, metavar="FILE", help="the HTML file to write"
    )
    parser.add_argument(
        "--title", default="", metavar="TEXT", help="the report's heading (default: the log's name)"
    )
    parser.set_defaults(func=render)


def render(args: argparse.Namespace) -> int:
    from audit_helpers.report.exporter import ReportExporter, require_executed
    from audit_helpers.report.series import conclusion_last, find_notebooks, read_notebook, require_one_log

    paths = [
        path for given in args.notebooks for path in (find_notebooks(given) if given.is_dir() else [given])
    ]
    if any(is_same(args.out, path) for path in paths):
        raise InputError(f"{args.out} is an input, and inputs are never changed.", "Write to another file.")
    if args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {args.out}, but the report is one HTML file.", "End its name in .html.")
    notebooks = [read_notebook(path) for path in conclusion_last(paths)]
    for notebook in notebooks:
        require_executed(notebook)
    require_one_log(notebooks)
    page = ReportExporter(title=args.title).from_notebooks(notebooks)
    with writing_whole(args.out) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace", newline="\n")
    print(f"Report: {args.out}")
    return 0
