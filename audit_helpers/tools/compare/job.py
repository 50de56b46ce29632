"""Audit one dataset of a comparison."""

import os
import traceback
from collections.abc import Callable

# A run imports these two when it needs them, which is not safe on several threads at once.
import papermill  # noqa: F401

import audit_helpers.report.exporter  # noqa: F401
from audit_helpers.bundled import notebooks_folder
from audit_helpers.errors import InputError, NotebookError
from audit_helpers.parallel import SCHEDULER_VARIABLE
from audit_helpers.report.build import NamedAfterRater, make_report
from audit_helpers.report.executing import Oversight
from audit_helpers.report.publishing import published_results
from audit_helpers.report.record import record_digest
from audit_helpers.report.series import find_notebooks
from audit_helpers.storage.config import resolve_settings
from audit_helpers.tools.compare.causes import shareable_cause
from audit_helpers.tools.compare.datasets import FOLDER, Job, Outcome

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def audit_dataset(job: Job, should_stop: Callable[[], bool] = lambda: False) -> Outcome:
    """A failure is an outcome too."""
    # A job that waited for the cluster's workers could be holding the last of them.
    environment = {name: value for name, value in os.environ.items() if name != SCHEDULER_VARIABLE}
    environment |= dict.fromkeys(_THREAD_LIMITS, "1")
    try:
        return _audit(job, Oversight(quiet=True, environment=environment, should_stop=should_stop))
    except Exception as error:
        message = str(error) if isinstance(error, InputError | NotebookError) else traceback.format_exc()
        cause, bad_input = shareable_cause(error), isinstance(error, InputError)
        return Outcome(job.dataset.name, message=message, cause=cause, bad_input=bad_input)


def _audit(job: Job, oversight: Oversight) -> Outcome:
    dataset, config = job.dataset, job.own_config()
    options = {**job.options, "config": config} if config else job.options
    resolve_settings(**options)
    notebooks = find_notebooks(job.notebooks or notebooks_folder())
    parameters = {"log_path": [dataset.log], **options}

    def report(name: str, named_after: tuple[str, ...]) -> Outcome:
        out = job.out / FOLDER / name
        make_report(notebooks, parameters, out, named_after=named_after, oversight=oversight)
        if not {"data", "predictions", "conclusion"} <= published_results(out).keys():
            remedy = "Restore the conclusion notebook with rater-audit init."
            raise InputError("No notebook drew a conclusion.", remedy, code="no_conclusion")
        return Outcome(name, record_digest(out), str(config) if config else None)

    try:
        return report(dataset.name, dataset.named_after)
    except NamedAfterRater:
        return report(dataset.neutral_name, ())
