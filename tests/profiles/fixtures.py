"""Fixtures for tests of profiles, commands and the site. A conftest imports those it needs."""

import json
import sys
from dataclasses import dataclass
from io import StringIO

import pytest
from tests.marts_builder import publish_datasets
from tests.profiles.sample_data import get_sample_dataset

import starwise
from starwise.core.home import Home
from starwise.profiles.import_service import import_history, select_dataset
from starwise.profiles.importers.reader import read_export
from starwise.profiles.service import ProfileService
from starwise.profiles.store import Profile
from starwise_app.cli.main import main


@pytest.fixture
def home(private_home):
    home = Home.locate(private_home)
    publish_datasets(home, get_sample_dataset("books"))
    return home


@pytest.fixture
def results(home):
    return starwise.open(home.root, keep_open=True)


@pytest.fixture
def get_service(results, home):
    """A function, so that each call sees the run that is current then."""
    profile = Profile.from_name(home)
    return lambda dataset="books": ProfileService(results.get_dataset(dataset), profile)


@pytest.fixture
def import_text(results, home):
    def import_text(text, file_name="export.csv", dataset=None):
        export = read_export(text.encode(), file_name)
        if dataset is None:
            dataset = select_dataset(results.get_datasets(), export).name
        return import_history(results.get_dataset(dataset), Profile.from_name(home), export)

    return import_text


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def run_cli(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["starwise", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", StringIO(stdin))
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_cli
