"""`rater-audit init`: editable copies of the notebooks, and an audit.toml."""

import argparse
import os
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

from audit_helpers.bundled import notebooks_folder
from audit_helpers.cli.log_options import add_log_options, given_options, local_path
from audit_helpers.errors import InputError
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import place
from audit_helpers.storage.config import CONFIG_NAME, resolve_settings, write_config

ORDER = 30


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "init",
        help=f"copy the notebooks for editing, with an {CONFIG_NAME}",
        description=f"Copy the notebooks into DIR and write an {CONFIG_NAME}. Files already there are kept.",
    )
    parser.add_argument("folder", type=local_path, metavar="DIR", help="the folder to fill")
    parser.add_argument(
        "logs", nargs="*", type=place, metavar="LOG", help=f"a log whose columns to record in {CONFIG_NAME}"
    )
    add_log_options(parser)
    parser.set_defaults(func=init)


def init(args: argparse.Namespace) -> int:
    settings = resolve_settings(**given_options(args))
    config = args.folder / CONFIG_NAME
    if args.logs and not config.exists():
        settings = _worked_out(args.logs, settings)
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        for notebook in sorted(notebooks_folder().glob("*.ipynb")):
            if _is_new(copy := args.folder / notebook.name):
                shutil.copyfile(notebook, copy)
                print(f"Wrote {copy}")
    except OSError as error:
        raise InputError(f"Cannot write in {args.folder}: {error.strerror}. Give another folder.") from error
    if _is_new(config):
        write_config(config, settings)
        print(f"Wrote {config}")
    elif args.logs or settings != Settings():
        print(f"The log and flags that you gave are not recorded in it. Delete {config} to write it afresh.")

    command = ["rater-audit", "run", *(args.logs or ["LOG"]), "--notebooks", args.folder, "--out", "out"]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    print(f"\nEdit them, then run:\n  {join([str(word) for word in command])}")
    return 0


def _is_new(path: Path) -> bool:
    """Whether `path` may be written. If not, say that it is kept."""
    if os.path.lexists(path):
        print(f"Kept  {path}")
        return False
    return True


def _worked_out(logs: list[Any], settings: Settings) -> Settings:
    from audit_helpers.reading import read_log

    log = read_log(logs, settings)
    return replace(settings, columns={**log.columns, **settings.columns}, dimension=log.primary)
