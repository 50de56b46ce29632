"""The `rater-audit` command.

`arguments` declares each command. Only the one that was chosen is imported: it takes the parsed arguments, and
returns an exit code (None is 0).
"""

import io
import os
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from audit_helpers.cli.arguments import PARSER
from audit_helpers.errors import InputError, NotebookError
from audit_helpers.parallel import SCHEDULER_VARIABLE
from audit_helpers.report.in_kernel import spare_needless_work
from audit_helpers.storage.whole_files import NO_ROOM, cannot_write

CONDITION_MET = 1
BAD_INPUT = 2
FAILED = 3
NO_VERDICT = 4


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A log's own words are printed, and not every console can encode them.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = PARSER.parse_args(_with_scale_attached(sys.argv[1:] if argv is None else argv))
    except SystemExit as parsed:
        return int(parsed.code or 0)
    spare_needless_work()
    try:
        with ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                _end_as_if_interrupted(restore)
            if getattr(args, "scheduler", None) is not None:  # In the environment, kernels find it too.
                restore.callback(os.environ.update, os.environ.copy())
                restore.callback(os.environ.pop, SCHEDULER_VARIABLE)
                os.environ[SCHEDULER_VARIABLE] = args.scheduler
            code = pkgutil.resolve_name(args.function)(args) or 0
        sys.stdout.flush()
        return code
    except InputError as error:
        print(f"rater-audit: {error}", file=sys.stderr)
        return BAD_INPUT
    except NotebookError as error:
        print(f"rater-audit: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        with suppress(OSError):  # The terminal may have gone.
            print("rater-audit: interrupted.", file=sys.stderr)
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            print(f"rater-audit: {cannot_write(error.filename or 'A file', error)}", file=sys.stderr)
            return BAD_INPUT
        # Left to Python this would exit 1, which a scheduler reads as "a shift was found".
        traceback.print_exc()
    return FAILED


def gate(fail_on: str | None, is_met: bool, is_testable: bool, what: str) -> int:
    """The exit code that `--fail-on` asks for. A gate that could see nothing does not pass."""
    if not fail_on:
        return 0
    if is_met:
        return CONDITION_MET
    if not is_testable:
        print(f"--fail-on {fail_on} cannot pass, as {what} allows no verdict.", file=sys.stderr)
        return NO_VERDICT
    return 0


def _with_scale_attached(argv: Sequence[str]) -> list[str]:
    """argparse would take the -3:3 of `--scale -3:3` for a flag."""
    words: list[str] = []
    for word in argv:
        if words[-1:] == ["--scale"] and ":" in word:
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _end_as_if_interrupted(restore: ExitStack) -> None:
    """Let a scheduler's SIGTERM, or a closed terminal's SIGHUP, clean up as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and nohup ignores it.
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            restore.callback(signal.signal, number, signal.signal(number, _interrupt))


def _interrupt(number: int, frame: object) -> None:
    # A closing terminal and its shell each send the signal, and the second would cut the cleaning up short.
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
