import pytest

from audit_helpers.errors import InputError
from audit_helpers.report.publishing import publish, staging_folder


def publish_files(out, *names):
    with staging_folder(out) as staging:
        for name in names:
            (staging / name).write_text(" ".join(names))
        publish(staging, out, [])


def test_a_run_does_not_sweep_away_a_plans_schedule(tmp_path):
    publish_files(tmp_path, "report.html", "schedule.csv")
    with pytest.raises(InputError, match=r"schedule\.csv"):
        publish_files(tmp_path, "report.html")
    assert (tmp_path / "report.html").read_text() == (tmp_path / "schedule.csv").read_text()
