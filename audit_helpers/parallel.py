"""Other cores and other machines: threads for a large log, and the optional Dask cluster.

numpy, scipy and Arrow let threads run side by side. The cluster's address changes no result, so it is in the
environment and not a setting.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import metadata
from typing import TYPE_CHECKING, TypeVar

from audit_helpers.errors import InputError, install_hint

if TYPE_CHECKING:
    from distributed import Client

SCHEDULER_VARIABLE = "RATER_AUDIT_SCHEDULER"
RUN_VARIABLE = "RATER_AUDIT_RUN"
"""Set in a run's kernel, where progress then goes to the terminal, and charts are left for the run to draw."""
SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 30
# More would gain little, and each holds its own working arrays.
THREADS = min(os.cpu_count() or 1, 4)
LARGE_LOG = 200_000
_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


def on_threads(work: Callable[[_Part], _Result], parts: Sequence[_Part], rows: int) -> list[_Result]:
    """`work` on each part, in order. On few `rows`, threads would cost more than they save."""
    if rows <= LARGE_LOG or min(len(parts), THREADS) < 2:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(work, parts))


@contextmanager
def connect() -> Iterator["Client | None"]:
    """A client of the scheduler that the environment names, with a worker ready; None if it names none."""
    address = os.environ.get(SCHEDULER_VARIABLE)
    if not address:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"--scheduler needs Dask. {install_hint('dask')}") from None
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` prints, "
            "such as tcp://127.0.0.1:8786, or leave out --scheduler."
        ) from None
    with client:
        _require_workers(client, address)
        yield client


def _own_version() -> str:
    return metadata.version("rater-audit")


def _require_workers(client: "Client", address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
    except TimeoutError:
        cause = f"The scheduler at {address} has no workers."
        raise InputError(cause, f"Start one with: dask worker {address}") from None
    own = _own_version()
    # A worker that dies during the question answers with an OSError, and the scheduler will do without it.
    for worker, answer in client.run(metadata.version, "rater-audit", on_error="return").items():
        if answer != own and not isinstance(answer, OSError):
            has = f"rater-audit {answer}" if isinstance(answer, str) else "no rater-audit"
            cause = f"The worker at {worker} has {has}."
            raise InputError(cause, f"Install rater-audit {own} on the scheduler and every worker.")
