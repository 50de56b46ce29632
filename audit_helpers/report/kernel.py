"""One kernel of this interpreter, which none of the user's Jupyter or IPython settings can reach."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from audit_helpers.parallel import RUN_VARIABLE
from audit_helpers.report import in_kernel
from audit_helpers.storage.whole_files import temporary_folder

# Socket paths end at about 100 bytes on every system that has them.
LONGEST_SOCKET_FOLDER = 80
# glibc would keep a heap for each thread, which on a large log adds a third to the memory.
# OpenBLAS's threads would only compete with ours.
LEAN_KERNEL = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
_SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class Oversight:
    """How a run behaves beside others. The default is for one that is alone at a terminal."""

    quiet: bool = False
    environment: Mapping[str, str] | None = None
    """The kernel's, if not this process's."""
    should_stop: Callable[[], bool] = lambda: False
    """Only the main thread hears an interrupt. A run on another is stopped by this, as if its kernel had died."""

    def say(self, message: str) -> None:
        if not self.quiet:
            print(message, file=sys.stderr, flush=True)


ALONE = Oversight()


class Kernel(AsyncKernelManager):
    """Remembers its clients, whose channels papermill leaves open when the kernel is not its own."""

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.clients: list[Any] = []

    def client(self, **traits: Any) -> Any:
        self.clients.append(super().client(**traits))
        return self.clients[-1]

    async def close(self, *, now: bool) -> None:
        # An interrupt leaves the running cell's tasks waiting, and they would report a dead kernel.
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        for client in self.clients:
            client.stop_channels()
        if self.has_kernel:
            await self.shutdown_kernel(now=now)


@contextmanager
def started_kernel(oversight: Oversight) -> Iterator[Kernel]:
    with temporary_folder() as folder:
        use_sockets = os.name == "posix" and len(os.fsencode(folder)) <= LONGEST_SOCKET_FOLDER
        kernel = Kernel(
            kernel_name=NATIVE_KERNEL_NAME,
            # With no folders to search, another environment's "python3" cannot take this interpreter's place.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(folder / "kernel.json"),
            **({"transport": "ipc", "ip": str(folder / "kernel")} if use_sockets else {}),
        )
        finished, closing = False, threading.Event()
        try:
            run_sync(kernel.start_kernel)(
                # An empty IPYTHONDIR keeps the user's startup files out of the audit.
                env={
                    **LEAN_KERNEL,
                    **(oversight.environment or os.environ),
                    "IPYTHONDIR": str(folder),
                    RUN_VARIABLE: "1",
                },
                extra_arguments=["--HistoryManager.enabled=False", f"--ext={in_kernel.__name__}"],
                # What a cell's subprocesses print is in its outputs already; stdout is for the conclusion.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL if oversight.quiet else None,
            )
            watch = (kernel.provisioner.process, oversight.should_stop, closing)  # type: ignore[union-attr]
            threading.Thread(target=_kill_when_told, args=watch, daemon=True).start()
            yield kernel
            finished = True
        finally:
            closing.set()
            run_sync(kernel.close)(now=not finished)


def _kill_when_told(
    process: subprocess.Popen, should_stop: Callable[[], bool], closing: threading.Event
) -> None:
    while not closing.wait(_SECONDS_BETWEEN_LOOKS):
        if should_stop():
            process.kill()
