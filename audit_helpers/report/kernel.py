"""One kernel of this interpreter, which none of the user's Jupyter or IPython settings can reach."""

import asyncio
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from audit_helpers.report import in_kernel
from audit_helpers.storage.whole_files import temporary_folder

# Socket paths end at about 100 bytes on every system that has them.
LONGEST_SOCKET_FOLDER = 80
# glibc would keep a heap for each thread, which on a large log adds a third to the memory.
# OpenBLAS's threads would only compete with ours.
LEAN_KERNEL = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
RUN_VARIABLE = "RATER_AUDIT_RUN"
"""Set in the kernel, where progress then goes to the terminal, and charts are left for the run to draw."""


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
def started_kernel() -> Iterator[Kernel]:
    with temporary_folder() as folder:
        use_sockets = os.name == "posix" and len(os.fsencode(folder)) <= LONGEST_SOCKET_FOLDER
        kernel = Kernel(
            kernel_name=NATIVE_KERNEL_NAME,
            # With no folders to search, another environment's "python3" cannot take this interpreter's place.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(folder / "kernel.json"),
            **({"transport": "ipc", "ip": str(folder / "kernel")} if use_sockets else {}),
        )
        finished = False
        try:
            run_sync(kernel.start_kernel)(
                # An empty IPYTHONDIR keeps the user's startup files out of the audit.
                env={**LEAN_KERNEL, **os.environ, "IPYTHONDIR": str(folder), RUN_VARIABLE: "1"},
                extra_arguments=["--HistoryManager.enabled=False", f"--ext={in_kernel.__name__}"],
                # What a cell's subprocesses print is in its outputs already; stdout is for the conclusion.
                stdout=subprocess.DEVNULL,
            )
            yield kernel
            finished = True
        finally:
            run_sync(kernel.close)(now=not finished)
