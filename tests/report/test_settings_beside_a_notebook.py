"""A notebook that runs alone must agree with `run --notebooks` on its folder."""

from pathlib import Path

from audit_helpers.study import open_study


def test_the_audit_toml_in_the_working_folder_is_used_unless_another_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("rater,choice\nr1,a\nr2,b\n")
    Path("audit.toml").write_text("format = 1\nsmallest_effect = 10\n")
    Path("other.toml").write_text("format = 1\nsmallest_effect = 4\n")
    assert open_study("log.csv").settings.smallest_effect == 10
    assert open_study("log.csv", config="other.toml").settings.smallest_effect == 4
