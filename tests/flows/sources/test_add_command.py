import gzip
import json

import pytest
from typer.testing import CliRunner

from starwise.core.errors import InputError
from starwise.core.home import Home
from starwise_app.cli.datasets import app
from starwise_flows.config import load_settings
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.registration import register_dataset
from starwise_flows.source_lookup import locate_source
from starwise_flows.tasks.marts.dbt_results import DataTestError

COLUMNS = ["--user", "member", "--item", "film", "--rating", "stars"]
FILES = {
    "ratings/2023.csv": "Our ratings\n\nMember;Film;Stars;Date\nann;007;4,5;31.01.2023\n"
    "ann;7;0;01.02.2023\nbob;7;good;01.02.2023\nbob;007;3;never\nbob;8;;\n",
    "ratings/_SUCCESS": "",
    "items.csv": 'id,Name,Director,Year,Genre\n007,Café Noir,Zoë Ann,1962.0,"Spy, Action"\n'
    "7,Seven\n",
    "tags.tsv": "film\ttag\n007\tCars\n007\tcars\n",
    "seen.csv": "member,film\ncy,8\nann,007\n",
}


def run_command(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_add_previews_saves_and_builds(write_files, private_home, marts, monkeypatch):
    directory = write_files(FILES, encoding="cp1252")
    newer_rows = "date,stars,film,member\n2022-01-01,1,007,ann\n2024-01-01,2,7,bob\n"
    (directory / "ratings/2024.csv.gz").write_bytes(gzip.compress(newer_rows.encode()))
    home = Home.locate()
    private_home.mkdir()
    home.settings.write_text("version = 1\nseed = 3  # a comment\n")
    monkeypatch.chdir(directory)
    arguments = [
        "add", "club", "ratings", *COLUMNS, "--scale", "0.5:5:0.5", "--unrated", "0",
        "--timestamp", "date", "--items", "items.csv", "--tags", "tags.tsv", "--seen", "seen.csv",
        "--encoding", "cp1252",
    ]  # fmt: skip
    result = run_command(*arguments, "--output", "json")
    assert "items.csv was decoded as cp1252: Café Noir | Zoë Ann" in result.stderr
    outcomes = json.loads(result.stdout)
    assert {row["outcome"]: row["n_rows"] for row in outcomes} == {
        "kept": 2,
        "missing rating": 1,
        "rating is not a number": 1,
        "replaced by a later rating": 1,
        "unreadable time": 1,
        "unrated": 1,
    }
    text = home.settings.read_text()
    assert "seed = 3  # a comment" in text
    assert 'encoding = "cp1252"' in text
    assert 'user = "member" # the column of user ids' in text
    assert [path.name for path in private_home.iterdir()] == ["starwise.toml"]
    assert json.loads(run_command("datasets", "-o", "json").stdout)[0]["dataset"] == "club"
    with pytest.raises(InputError, match="--replace"):
        run_command(*arguments)

    monkeypatch.chdir(private_home)
    connection = marts(locate_source("club", None, load_settings(home).datasets))

    def select_rows(query):
        return connection.sql(f"select {query} order by all").fetchall()

    assert select_rows("user_id, item_id, rating from marts.ratings") == [
        ("ann", "007", 4.5),
        ("bob", "7", 2),
    ]
    assert select_rows("user_id, item_id from marts.seen") == [("ann", "7"), ("cy", "8")]
    assert select_rows("item_id, title, creator, year, genres from marts.items") == [
        ("007", "Café Noir", "Zoë Ann", 1962, ["Action", "Spy"]),
        ("7", "Seven", None, None, []),
        ("8", "8", None, None, []),
    ]
    assert select_rows("tag, value from marts.item_tags where kind = 'user_tag'") == [("cars", 2)]


def test_wrong_scale_fails_with_rows_in_note_and_saves_nothing(write_files):
    rows = "".join(f"member-{n},a,{1 + n % 10}\n" for n in range(100))
    directory = write_files({"r.csv": f"member,film,stars\n{rows}"})
    with pytest.raises(DataTestError, match="check the columns and the scale") as raised:
        run_command("add", "club", directory / "r.csv", *COLUMNS, "--scale", "1:5")
    assert "member-" not in str(raised.value)
    assert "5 of 50" in raised.value.__notes__[0]
    assert "user_id=member-5, item_id=a, rating=6" in raised.value.__notes__[0]
    assert not Home.locate().settings.exists()


def test_unquoted_separator_in_item_table_is_refused(write_files):
    directory = write_files(
        {"r.csv": "member,film,stars\nann,a,1\n", "i.csv": "film,title\na,Tide, The\n"}
    )
    with pytest.raises(InputError, match=r"Line 2 of i\.csv"):
        run_command(
            "add",
            "club",
            directory / "r.csv",
            *COLUMNS,
            "--scale",
            "1:5",
            "--items",
            directory / "i.csv",
        )


@pytest.mark.parametrize(
    ("name", "file", "options", "message"),
    [
        ("books", "r.csv", [], "built-in"),
        ("../club", "r.csv", [], "cannot name a dataset"),
        ("club", "absent.csv", [], "no table at"),
        ("club", "r.csv", ["--unrated", "1"], "is on the scale"),
        ("club", "r.csv", ["--timestamp", "when"], "no column 'when'.\\nIts columns: member, film"),
        ("club", "r.csv", ["--encoding", "runes"], "not an encoding"),
        ("club", "r.csv", ["--max-rejected-share", "2"], "--max-rejected-share: .* 1"),
        ("club", "r.csv", ["--date-order", "any"], "--date-order: .*year-first"),
        ("club", "r.csv", ["--no-header"], "by its position"),
    ],
)
def test_invalid_arguments_are_reported(name, file, options, message, write_files):
    directory = write_files({"r.csv": "member,film,stars\nann,a,1\n"})
    with pytest.raises(InputError, match=message):
        run_command("add", name, directory / file, *COLUMNS, "--scale", "1:5", *options)


@pytest.mark.parametrize("initial_text", ["", "datasets = {}\n", "[retention]\nruns = 2 # few\n"])
def test_registering_again_changes_one_dataset_only(initial_text, private_home):
    home = Home.locate()
    private_home.mkdir()
    home.settings.write_text(initial_text)
    first = CustomDatasetConfig(
        ('/data/"a" #1\\.csv',), "u", "i", "r", "1:5", unrated=0, timestamp="t"
    )
    second = CustomDatasetConfig(("/data/b.csv",), "u", "i", "r", "1:10")
    for name, config in (("a", first), ("b", first), ("a", second)):
        register_dataset(home, name, config)
    assert load_settings(home).datasets == {"a": second, "b": first}
    assert ("# few" in home.settings.read_text()) == ("# few" in initial_text)


def test_new_files_and_new_settings_change_the_hash(write_files):
    directory = write_files({"a.csv": "u,i,r\n1,1,1\n"})

    def get_hash(scale):
        config = CustomDatasetConfig((f"{directory}/*.csv",), "u", "i", "r", scale)
        return locate_source("club", None, {"club": config}).input_hash

    first = get_hash("1:5")
    assert first == get_hash("1:5") != get_hash("1:10")
    (directory / "b.csv").write_text("u,i,r\n2,1,1\n")
    assert get_hash("1:5") != first
