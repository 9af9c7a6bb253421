"""starwise.toml, and which changes call for a new run."""

import re

import pytest
from pydantic import ValidationError

from starwise.core.errors import InputError
from starwise.core.home import Home, write_atomically
from starwise_flows import config
from starwise_flows.runtime.status import read_status_rows
from starwise_flows.state.plan import RunOptions, compute_settings_hash, select_datasets


@pytest.fixture
def load(tmp_path):
    def load(text):
        write_atomically(Home(tmp_path).settings, text)
        return config.load_settings(Home(tmp_path))

    return load


def test_template_shows_the_defaults(load):
    uncommented = re.sub(r"^# (?=\[|\w+ = \S)", "", config.TEMPLATE, flags=re.MULTILINE)
    assert "\nruns = " in uncommented
    assert load(uncommented) == config.Settings()


def test_template_describes_every_setting_with_its_range():
    def list_keys(values):
        for key, value in values.items():
            yield from list_keys(value) if isinstance(value, dict) else [key]

    comments = dict(re.findall(r"^# (\w+) = .*# (.+)$", config.TEMPLATE, flags=re.MULTILINE))
    assert {"version", *comments} == set(list_keys(config.Settings().model_dump()))
    assert comments["list_length"].endswith("(at least 1, at most 100)")
    assert comments["learning_rate"].endswith("(above 0)")


def test_validation_error_omits_the_input():
    with pytest.raises(ValidationError) as error:
        config.Settings.model_validate({"cluster": {"dask": "user:secret@host"}})
    assert "secret" not in str(error.value)


def test_a_file_saved_on_windows_is_read(load):
    assert load("\ufeffversion = 1\r\nseed = 3\r\n").seed == 3


def test_a_relative_data_directory_is_resolved_from_the_home(load, tmp_path):
    assert load('data = "files"').data == tmp_path / "files"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2", "upgrade Starwise"),
        ("seed = ", "line 1"),
        ("sede = 1", "`sede` is not a setting"),
        ("[ranking]\nengin = 'stan'", "`ranking.engin` is not a setting"),
        ("[ranking]\nengine = 'nuts'", "gibbs"),
        ("[ranking]\ndraws = 7", "`ranking.draws` cannot be used: .* 8"),
        ("[recommending]\nlist_length = 101", "`recommending.list_length` cannot be used: .* 100"),
        ("[recommending]\nscorer = 'ease'", "must be one of"),
        ("[embedding]\nprior_penalty = inf", "`embedding.prior_penalty` cannot be used: .*finite"),
        ("[embedding]\nmax_fitted_items = 5", "must not exceed max_fitted_items"),
        ("[embedding.factorisation]\nepoch = 1", "`embedding.factorisation.epoch` is not a"),
        ("[retention]\nruns = 0", "`retention.runs` cannot be used"),
        ("[cluster]\ndask = 'yes'", "tcp://"),
        ("[datasets.mine]\nuser = 'u'", "`datasets.mine.ratings`"),
        ("datasets = 3", "`datasets` cannot be used"),
    ],
)
def test_error_names_the_invalid_setting(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_status_names_a_datasets_setting_that_is_no_section(tmp_path):
    write_atomically(Home(tmp_path).settings, "datasets = 3")
    with pytest.raises(InputError, match=r"\[datasets\.shop\]"):
        read_status_rows(Home(tmp_path))


def test_datasets_may_be_split_by_another_section(load):
    section = "ratings = ['/r.csv']\nuser = 'u'\nitem = 'i'\nrating = 'r'\nscale = '1:5'\n"
    assert list(load(f"[datasets.a]\n{section}[retention]\n[datasets.b]\n{section}").datasets) == [
        "a",
        "b",
    ]


def test_only_settings_that_affect_results_change_the_hash(load):
    default_hash = compute_settings_hash(load(""))
    assert (
        compute_settings_hash(load("[retention]\nruns = 2\n[cluster]\ndask = 'local'"))
        == default_hash
    )
    assert compute_settings_hash(load("seed = 1")) != default_hash
    assert (
        compute_settings_hash(RunOptions(engine="stan").override_settings(load(""))) != default_hash
    )
    assert (
        compute_settings_hash(RunOptions(seed=0).override_settings(load("seed = 1")))
        == default_hash
    )


def test_custom_datasets_replace_the_public_ones_by_default(load):
    section = (
        "[datasets.mine]\nratings = ['/r.csv']\nuser = 'u'\nitem = 'i'\nrating = 'r'\nscale = '1:5'"
    )
    assert select_datasets([], load(section)) == ["mine"]
    assert select_datasets([], load("")) == ["books", "movies", "anime"]
