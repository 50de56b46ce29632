import argparse
import json

import pytest

from audit_helpers.cli.log_options import add_log_options, given_options
from audit_helpers.errors import InputError
from audit_helpers.settings import Settings
from audit_helpers.storage.config import resolve_settings, write_config


def test_settings_survive_being_written(tmp_path):
    settings = Settings(
        columns={"rater": 'the "worker"', "order": ""},
        choices={"Text 1*": "a"},
        state=str(tmp_path / "state.csv"),
        random_order=True,
        dimensions={"tone of voice": {"paradigm": "evidence", "anything": [1]}},
    )
    for each in (settings, Settings()):
        write_config(tmp_path / "audit.toml", each)
        assert resolve_settings(tmp_path / "audit.toml") == each


def test_overrides_merge_with_the_file_and_paths_are_relative_to_it(save, tmp_path):
    config = save('state = "s.csv"\nseed = 4\n[columns]\nrater = "w"\ntime = "t"\n', "sub/audit.toml")
    settings = resolve_settings(config, columns="time=when,choice=best, overall", seed=None)
    assert settings.columns == {"rater": "w", "time": "when", "choice": "best, overall"}
    assert (settings.state, settings.seed) == (str(tmp_path / "sub" / "s.csv"), 4)


def test_values_as_papermill_passes_them():
    settings = resolve_settings(
        random_order="false", dimension=2024, session_gap="15", choices=["N=tie,A=B=tie"]
    )
    assert settings == Settings(dimension="2024", session_gap=15, choices={"N": "tie", "A=B": "tie"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "Upgrade"),
        ("sesion_gap = 5", "Did you mean session_gap"),
        ('random_order = "yes"', "true or false"),
        ("session_gap = nan", "above 0"),
        ('timezone = "Mars/Base"', "Unknown time zone"),
        ('[choices]\nN = "maybe"', "not a meaning"),
        ('[columns]\nworker = "rater"', "not a plain column"),
        ("[columns]\nrater = 3", "must be a table"),
        ("seed = ", "not a TOML"),
    ],
)
def test_a_bad_file_is_refused_by_name(text, message, save):
    with pytest.raises(InputError, match=f"audit.toml: .*{message}"):
        resolve_settings(save(text, "audit.toml"))


def test_only_the_flags_given_are_passed_on():
    parser = argparse.ArgumentParser()
    add_log_options(parser)
    assert given_options(parser.parse_args([])) == {}
    given = given_options(
        parser.parse_args(["--map", "rater=w", "--choice=-1=b", "--seed", "0", "--random-order"])
    )
    assert resolve_settings(**json.loads(json.dumps(given))) == Settings(
        columns={"rater": "w"}, choices={"-1": "b"}, random_order=True
    )
