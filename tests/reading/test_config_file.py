import argparse
import json
from dataclasses import replace

import pytest

from audit_helpers.cli.arguments import add_log_options, given_options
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_saved_on_windows_is_read(encoding, save):
    config = save('dimension = "qualité"\r\n'.encode(encoding), "audit.toml")
    assert resolve_settings(config).dimension == "qualité"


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


def test_groups_scales_and_styles_survive_being_written(tmp_path):
    styles = {
        "warm": {"ratings": str(tmp_path / "warm.csv"), "validity": 0.5},
        "sorry": {"phrases": ["sorry"]},
    }
    settings = Settings(by=["site", "site"], scale="-3:3", style="warm", styles=styles)
    assert (settings.by, settings.scale) == (("site",), (-3, 3))
    write_config(tmp_path / "audit.toml", replace(settings, styles=styles | {"only in Python": len}))
    assert 'ratings = "warm.csv"' in (tmp_path / "audit.toml").read_text()
    assert resolve_settings(tmp_path / "audit.toml") == settings
    assert settings.files() == {"styles.warm.ratings": str(tmp_path / "warm.csv")}
    assert resolve_settings(by="site", scale=(1, 5)) == Settings(by=("site",), scale=(1.0, 5.0))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"scale": "5:1"}, "lowest rating and then the highest"),
        ({"scale": 65}, "in YAML, with the quotes"),
        ({"state": 2025.1}, "-r in place of -p"),
        ({"session_gap": True}, "a number of minutes"),
        ({"styles": {"warm": {"phrase": ["sorry"]}}}, "Did you mean phrases"),
    ],
)
def test_a_bad_override_is_refused_with_the_fix(given, message):
    with pytest.raises(InputError, match=message):
        resolve_settings(**given)


def test_a_function_is_recorded_by_what_it_does():
    def recorded(function):
        return json.dumps(resolve_settings(styles={"loud": function}).to_dict())

    assert recorded(lambda text: text.count("!")) == recorded(lambda text: text.count("!"))
    assert recorded(lambda text: text.count("!")) != recorded(lambda text: text.count("?"))
