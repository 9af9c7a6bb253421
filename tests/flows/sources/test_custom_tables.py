"""Edge cases of custom tables, from the files to the `raw` schema or the preview of `add`."""

import json
import logging
import traceback
from datetime import datetime

import duckdb
import pytest
from typer.testing import CliRunner

from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import Home
from starwise_app.cli.datasets import app
from starwise_flows.config import load_settings
from starwise_flows.dataset_config import CustomDatasetConfig
from starwise_flows.source_lookup import locate_source
from starwise_flows.tasks.marts.dbt import build_marts

HEADER = "user,item,stars\n"
OPTIONS = {"user": "user", "item": "item", "rating": "stars", "scale": "1:5"}
POSITIONS = {"user": "1", "item": "2", "rating": "3", "header": False}
SECRET = "secret@example.org"


@pytest.fixture
def load_table(tmp_path, load):
    """A function that loads ratings, and optionally items, and returns the rows of a query."""

    def load_table(ratings, query="user_id, item_id, rating_value", items=None, **options):
        path = tmp_path / options.pop("name", "r.csv")
        path.write_bytes(ratings.encode() if isinstance(ratings, str) else ratings)
        if items:
            (tmp_path / "i.csv").write_bytes(items)
            options["items"] = str(tmp_path / "i.csv")
        config = CustomDatasetConfig((str(path),), **OPTIONS | options)
        with load(locate_source("t", None, {"t": config})).connect() as connection:
            table = "raw.own_items" if items else "raw.own_ratings"
            return connection.sql(f"select {query} from {table}").fetchall()

    return load_table


def run_add(*arguments, dataset="t", **options):
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in (OPTIONS | options).items()]
    command = ["add", dataset, *map(str, arguments), *flags, "--output=json"]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def get_outcome_counts(result):
    return {row["outcome"]: row["n_rows"] for row in json.loads(result.stdout)}


def format_without_notes(error):
    """Return the messages of `error` and of the causes that its traceback prints."""
    error.__notes__ = []
    return "".join(traceback.format_exception(error, limit=0))


def test_float_ids_equal_integer_ids(load_table):
    ids = ["101", "101.0", "101.00", "007", "7", "1.000", "1.50"]
    rows = load_table(HEADER + "".join(f"3.0,{item_id},4\n" for item_id in ids))
    assert [row[:2] for row in rows] == [("3", item) for item in ["101"] * 3 + ids[3:]]


def test_add_rejects_null_ids_rounded_ids_and_totals(tmp_path, caplog):
    (tmp_path / "r.csv").write_text(
        "user,item,stars,date\nsum,1,4,2024-01-02\nNULL,1,1,\n\\N,1,2,\nann,NaN,3,\nann,2,NULL,\n"
        "ann,9.78012E+12,5,\nann,1,4.3,\nbob,1,5,NULL\ncy,1,5,0000-00-00 00:00:00\nsum,2,4,\n"
        "Total,10,4,\nAverage:,,3.7,\n"
    )
    with caplog.at_level(logging.INFO):
        result = run_add(tmp_path / "r.csv", timestamp="date")
    assert get_outcome_counts(result) == {
        "kept": 4,
        "missing user": 2,
        "missing item": 1,
        "missing rating": 1,
        "id destroyed by a spreadsheet": 1,
        "rating is not on the scale": 1,
        "totals row": 2,
    }
    assert "A spreadsheet destroyed the ids in 1 rows" in caplog.text
    assert "9.78" not in caplog.text
    assert load_settings(Home.locate()).datasets["t"].encoding == "utf-8"


def test_two_digit_year_needs_date_order(load_table):
    text = "user,item,stars,date\nann,1,4,21-03-24\nann,1,1,21-04-15\n"
    with pytest.raises(InputError, match="--date-order"):
        load_table(text, timestamp="date")
    times = load_table(text, "rated_at", timestamp="date", date_order="year-first")
    assert times == [(datetime(2021, 3, 24),), (datetime(2021, 4, 15),)]


def test_short_last_rating_is_not_truncation(load_table):
    text = HEADER + "".join(f"u{n},1,10\n" for n in range(30)) + "z,1,9"
    assert len(load_table(text, scale="1:10")) == 31


def test_long_cell_in_last_lines_is_read(load_table):
    text = f"user,item,stars,review\nann,1,4,ok\nbob,1,5,{'x' * 200_000}\ncy,1,3,ok"
    assert len(load_table(text)) == 3


@pytest.mark.parametrize("separator", [",", "::", "\t", " "])
def test_columns_can_be_given_by_position(separator, load_table):
    text = "1,2,3,978300760\n2,101,5,978300761\n".replace(",", separator)
    assert load_table(text, **POSITIONS) == [("1", "2", 3), ("2", "101", 5)]


@pytest.mark.parametrize(
    ("items", "options"),
    [
        (b"7::Tide, The::A|B\n", {"item_id": "1", "title": "2"}),
        (b'id,title\n7,"Tide, The"\n', {}),
    ],
)
def test_item_table_of_headerless_ratings(items, options, load_table):
    rows = load_table("1,7,3\n", "item_id, title", items, **POSITIONS, **options)
    assert rows == [("7", "Tide, The")]


def test_add_infers_missing_header_from_positions(tmp_path):
    (tmp_path / "r.dat").write_text("1::2::3\n2::2::5\n")
    assert get_outcome_counts(run_add(tmp_path / "r.dat", user=1, item=2, rating=3)) == {"kept": 2}
    assert "header = false" in Home.locate().settings.read_text()


def test_worded_ratings_are_parsed(load_table):
    text = HEADER + "a,1,4/5\nb,1,4 stars\nc,1,★★★★\nd,1,4/10\n"
    assert load_table(text, "rating_value", encoding="utf-8") == [(4,), (4,), (4,), (None,)]


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("cp1252", "Amélie"),
        ("cp1251", "Белые ночи"),
        ("cp1250", "Żółta łąka"),
        ("mac_roman", "Crème brûlée"),
        ("shift_jis", "雨の図書館"),
    ],
)
def test_code_page_must_be_declared(encoding, title, load_table):
    items = f"item,title\n1,{title}\n2,Up\n".encode(encoding)
    ratings = f"{HEADER}Zoë,1,4\n"
    with pytest.raises(InputError, match="--encoding"):
        load_table(ratings, "title", items)
    assert load_table(ratings, "title", items, encoding=encoding)[0] == (title,)


@pytest.mark.parametrize("saved_encoding", [None, "utf-8"])
def test_ascii_table_that_gains_a_legacy_accent_is_refused(saved_encoding, load_table):
    text = f"{HEADER}ann,Up,4\n"
    assert len(load_table(text, encoding=saved_encoding)) == 1
    assert load_table(f"{text}bob,Amélie,5\n", encoding=saved_encoding)[1][1] == "Amélie"
    with pytest.raises(InputError, match=r"(?s)--encoding.*cp1252.*: Amélie") as raised:
        load_table(f"{text}bob,Amélie,5\n".encode("cp1252"), encoding=saved_encoding)
    assert "lie" not in str(raised.value)


def test_saved_code_page_is_never_applied_to_utf8(load_table):
    assert load_table(f"{HEADER}ann,Amélie,4\n", encoding="cp1252")[0][1] == "Amélie"
    # charset-normalizer takes this UTF-8 for a code page.
    with pytest.raises(InputError, match="is valid UTF-8, not cp1252"):
        load_table(HEADER + "a,1,★★★★☆\n" * 50, encoding="cp1252")


def test_utf8_is_accepted_when_a_code_page_ranks_higher(load_table):
    rows = "".join(f"u{n},{n},4,{'蠢洁搏剪' * 3 if n == 0 else 'Too long'}\n" for n in range(9))
    assert len(load_table(f"user,item,stars,comment\n{rows}")) == 9


def test_declared_seven_bit_encoding_is_applied(load_table):
    text = HEADER + "".join(f"u{n},Up,4\n" for n in range(500)) + "ann,雨,4\n"
    assert load_table(text.encode("iso2022_jp"), encoding="iso2022_jp")[-1][1] == "雨"


def test_tables_can_have_different_code_pages(load_table):
    ratings, items = f"{HEADER}Niño,1,4\n".encode("cp1252"), "item,title\n1,Łódź\n".encode("cp1250")
    rows = load_table(ratings, "title", items, encoding="cp1252", items_encoding="cp1250")
    assert rows == [("Łódź",)]


@pytest.mark.parametrize(
    "address",
    [
        "https://ann:hunter2@example.org/r.csv",
        "postgresql://ann:hun/ter2#x@example.org/shop",
        "mysql://example.org/shop?password=hunter2",
        "ann:hunter2@example.org/shop",
        "host=example.org password=hunter2",
    ],
)
@pytest.mark.parametrize("argument", ["files", "items", "tags", "seen", "dataset", "settings"])
def test_password_is_not_echoed(address, argument, tmp_path, private_home):
    path = tmp_path / "r.csv"
    path.write_text(f"{HEADER}ann,1,4\n")
    with pytest.raises(InputError) as raised:
        if argument == "settings":
            private_home.mkdir()
            values = "".join(f"{key} = '{value}'\n" for key, value in OPTIONS.items())
            Home.locate().settings.write_text(f"[datasets.t]\nratings = ['{address}']\n{values}")
            locate_source("t", None, load_settings(Home.locate()).datasets)
        elif argument == "files":
            run_add(address)
        else:
            run_add(path, **{argument: address})
    notes = getattr(raised.value, "__notes__", [])
    assert "ter2" not in "".join([str(raised.value), *notes])


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        (f"{HEADER}ann,1,4\n{SECRET},1", {}, SECRET),
        (f"{SECRET},1,4\nbob,1,5\n", {}, SECRET),
        (f"{HEADER}{SECRET},1,4,5\n", {}, SECRET),
        (json.dumps({SECRET: {"1": 4}}) + "\n", {"name": "r.json"}, SECRET),
        (f"user,item,stars,date\n{SECRET},1,4,01/02/2024\n", {"timestamp": "date"}, "01/02/2024"),
        (HEADER + "".join(f"a,1,{SECRET}{n}\n" for n in range(100_000)), {}, SECRET),
    ],
    ids=["truncated", "no header", "malformed", "json keys", "date", "text as rating"],
)
def test_row_content_is_only_in_notes(content, options, value, load_table):
    with pytest.raises(InputError) as raised:
        load_table(content, **options)
    assert value in "".join(raised.value.__notes__)
    assert value not in format_without_notes(raised.value)


def test_duckdb_error_text_is_only_in_notes(tmp_path, load_table):
    with duckdb.connect(tmp_path / "source.duckdb") as connection:
        connection.execute("create table t as select ? as name", [SECRET])
        connection.execute("create view v as select name::int as user, 1 item, 4 stars from t")
    with pytest.raises(InputError) as raised:
        load_table((tmp_path / "source.duckdb").read_bytes(), name="r.duckdb", table="v")
    assert SECRET in raised.value.__notes__[0]
    assert SECRET not in format_without_notes(raised.value)


def test_dbt_error_text_is_only_in_notes(write_files, load):
    directory = write_files(
        {"r.csv": f"{HEADER}ann,1,4\n", "tags.csv": "item,tag,weight\n1,a,7.654e40\n"}
    )
    config = CustomDatasetConfig((f"{directory}/r.csv",), **OPTIONS, tags=f"{directory}/tags.csv")
    with pytest.raises(StarwiseError, match="dbt failed at") as raised:
        build_marts(load(locate_source("t", None, {"t": config})))
    assert "Conversion Error" not in str(raised.value)
    assert "Conversion Error" in raised.value.__notes__[0]


@pytest.mark.real_data
def test_shared_table_cases(shared, load_table):
    def read_case(name):
        return (shared / "table-cases" / name).read_bytes()

    def load_column(name, column, **options):
        return [value for (value,) in load_table(read_case(name), column, **options)]

    assert set(load_column("float-ids.csv", "item_id")) == {"101", "102"}
    is_valid = "user_id is not null and item_id is not null and not has_rounded_id"
    assert load_column("null-and-excel-ids.csv", is_valid) == [False] * 7 + [True]
    with pytest.raises(InputError, match="--date-order"):
        load_column("odd-times.csv", "rated_at", timestamp="date")
    options = {"timestamp": "date", "date_order": "year-first"}
    years = load_column("odd-times.csv", "(year(rated_at), time is null)", **options)
    assert years == [(2024, False), (2024, False), (None, True), (None, True), (2023, False)]
    assert len(load_column("complete-but-called-truncated.csv", "rating", scale="1:10")) == 26
    with pytest.raises(InputError, match="truncated") as raised:
        load_column("truncated-leaks-id.csv", "rating")
    assert "@" not in format_without_notes(raised.value)
    for encoding, title in {"cp1250": "Łódź", "mac_roman": "Über", "shift_jis": "夜"}.items():
        options = {"items": read_case(f"items-{encoding}.csv"), "scale": "0.5:5:0.5"}
        with pytest.raises(InputError, match="--encoding"):
            load_column("ratings-plain.csv", "title", **options)
        assert title in load_column("ratings-plain.csv", "title", encoding=encoding, **options)[1]
    for name in ("no-header.csv", "double-colon.dat"):
        assert load_column(name, "rating_value", **POSITIONS) == [4, 5]
    assert load_column("worded-ratings.csv", "rating_value") == [4, 4, 4, 4.3, 4]
