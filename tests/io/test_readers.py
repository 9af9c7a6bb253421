import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
import zipfile
from datetime import datetime

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from starwise.core.errors import InputError
from starwise.data.scale_parsing import parse_scale
from starwise.io.casts import build_number_sql, build_timestamp_sql
from starwise.io.columns import Column
from starwise.io.csv_reader import read_table
from starwise.io.duckdb_loader import ReadOptions, TableLoader
from starwise.io.encoding import resolve_encoding
from starwise.io.numbers import parse_number, parse_rating

CLEAN = 'item id,title\n007,"Léon, at last"\n7,Amélie\n'
ROWS = [("007", "Léon, at last"), ("7", "Amélie")]
COLUMNS = (Column("item", ("item id",)), Column("title", ("title",)))
VARIANTS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "crlf then lf": CLEAN.replace("\n", "\r\n", 2).encode(),
    "lf then crlf": (CLEAN[:-1] + "\r\n").encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "no last line end": CLEAN[:-1].encode(),
    "semicolons": "item id;title\n007;Léon, at last\n7;Amélie\n".encode(),
    "tabs": "item id\ttitle\n007\tLéon, at last\n7\tAmélie\n".encode(),
    "sep line": "sep=;\nitem id;title\n007;Léon, at last\n7;Amélie\n".encode(),
    "title rows": f"Our films, by id\nExported:,today\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n7", "\n\n  \n,\n7").encode() + b",\n\n",
    "header spelling": CLEAN.replace("item id,title", " Item_ID ,TITLE ").encode(),
    "padded": 'item id, title\n007, "Léon, at last"\n 7 , Amélie \n'.encode(),
    "guarded ids": CLEAN.replace("007", '"=""007"""').encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "code fence": f"```csv\n{CLEAN}```\n".encode(),
}


def load_rows(path, options=None):
    with duckdb.connect() as connection:
        loader = TableLoader(connection, "t", COLUMNS, options or ReadOptions(), "malformed")
        loader.load_file(path, path.parent)
        malformed = connection.sql("select line from malformed").fetchall()
        return connection.sql("from t").fetchall(), [line for (line,) in malformed]


def write_file(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


@pytest.mark.parametrize("variant", VARIANTS)
def test_both_readers_parse_every_variant(variant, tmp_path):
    data = VARIANTS[variant]
    text = data.decode(resolve_encoding(data, "films.csv", "utf-8", remedy=""))
    table = read_table(text, "films.csv", lambda keys: "itemid" in keys)
    assert [(row["Item ID"], row["title"]) for row in table.rows] == ROWS
    assert load_rows(write_file(tmp_path, "films [2].csv", VARIANTS[variant])) == (ROWS, [])


@given(
    st.lists(st.text('ab,;"\n|', min_size=1).map("x{}x".format), min_size=1),
    st.sampled_from(",;\t"),
)
def test_quoted_cells_round_trip(titles, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "title"), *enumerate(titles)])
    table = read_table(text.getvalue(), "f", lambda keys: "title" in keys)
    assert [row["title"] for row in table.rows] == titles


def compress_zip(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zip_file:
        zip_file.writestr("films.csv", data)
    return archive.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": compress_zip,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_load_and_truncated_ones_are_refused(suffix, tmp_path):
    compressed = COMPRESSORS[suffix](CLEAN.encode())
    assert load_rows(write_file(tmp_path, f"films.csv.{suffix}", compressed)) == (ROWS, [])
    with pytest.raises(InputError, match=f"films.csv.{suffix} is truncated"):
        load_rows(write_file(tmp_path, f"films.csv.{suffix}", compressed[:-12]))


def test_json_parquet_and_duckdb_give_the_same_rows(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["Item_Id", "Title"])
    frame.to_parquet(tmp_path / "f.parquet")
    frame.to_json(tmp_path / "f.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "f.json", orient="records")
    with duckdb.connect(tmp_path / "f.duckdb") as connection:
        connection.execute('create table other as select 1; create table "my films" as from frame')
    for name in ("f.parquet", "f.jsonl", "f.json", "f.duckdb"):
        assert load_rows(tmp_path / name, ReadOptions(table="My Films")) == (ROWS, [])
    with pytest.raises(InputError, match=r"main\.my films, main\.other"):
        load_rows(tmp_path / "f.duckdb")


def test_float_ids_are_read_as_integers(tmp_path):
    pd.DataFrame({"item id": [70.0, None], "title": ["a", "b"]}).to_parquet(tmp_path / "f.parquet")
    assert load_rows(tmp_path / "f.parquet")[0] == [("70", "a"), (None, "b")]


def test_malformed_lines_keep_their_numbers_below_title_rows(tmp_path):
    data = b"Films\n\nitem id,title\n1,a\n2\n3,b,c\n4,d\n"
    assert load_rows(write_file(tmp_path, "f.csv", data)) == ([("1", "a"), ("4", "d")], [5, 6])


def test_late_non_ascii_text_needs_declared_encoding(tmp_path):
    data = ("item id,title\n" + "1,plain\n" * 100_000 + "2,Amélie\n").encode("cp1252")
    path = write_file(tmp_path, "f.csv", data)
    assert load_rows(path, ReadOptions(encoding="cp1252"))[0][-1] == ("2", "Amélie")
    with pytest.raises(InputError, match="not valid utf-8"):
        load_rows(path)


def test_invalid_bytes_beyond_the_encoding_sample_are_refused(tmp_path):
    data = ("item id,title\n" + "1,Léon\n" * 600_000).encode() + "2,Amélie\n".encode("cp1252")
    with pytest.raises(InputError, match="not valid utf-8"):
        load_rows(write_file(tmp_path, "f.csv", data))


def test_long_cell_is_read_by_both_readers(tmp_path):
    title = "a " * 100_000 + "z"
    data = f"item id,title\n1,{title}\n2,b".encode()
    assert [row["title"] for row in read_table(data.decode(), "f.csv").rows] == [title, "b"]
    assert load_rows(write_file(tmp_path, "f.csv", data)) == ([("1", title), ("2", "b")], [])


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("f.csv", b"", "is empty"),
        ("f.csv", b"\n \n", "is empty"),
        ("f.csv", b"item id,title\n1,a\n2", "truncated"),
        ("f.csv", b"item id,title\n" + b"1,1700000000\n" * 30 + b"2,17000", "truncated"),
        ("f.csv", b"item id,title\n" + b"1,3.5\n" * 30 + b"2,4.", "truncated"),
        ("f.csv", b'item id,title\n1,"cut sho', "line 2 of f.csv never closes"),
        ("f.csv", b'item id,title\n1,"open\n2,b\n3,c\n', "line 2 of f.csv never closes"),
        ("f.csv", b"id,title\n1,a\n", "no column 'item id'.\\nIts columns: id, title"),
        ("f.csv", b"item id,title,title\n1,a,b\n", "more than one column"),
        ("f.jsonl", json.dumps({"item id": 1, "title": "a"}).encode() + b'\n{"ite', "truncated"),
        ("f.parquet", b"PAR1 and no more", "truncated"),
        ("f.xlsx", b"PK", "save the sheet as CSV"),
    ],
)
def test_unusable_files_are_refused_with_the_cause(name, data, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_rows(write_file(tmp_path, name, data))


def test_too_many_rows_are_refused(tmp_path):
    path = write_file(tmp_path, "f.csv", b"item id,title\n" + b"1,a\n" * 500)
    with pytest.raises(InputError, match="limit of 100 rows"):
        load_rows(path, ReadOptions(max_rows=100))


@pytest.mark.parametrize("data", [b'a,b\n1,"open\n2,3\n', b"a,b\n1,2,3\n"])
def test_csv_reader_refuses_misaligned_cells(data):
    with pytest.raises(InputError, match=r"ine 2 of f"):
        read_table(data.decode(), "f")


def evaluate_sql(texts, build_sql):
    with duckdb.connect() as connection:
        connection.execute("create table t as select unnest(?) as x", [texts])
        return [v for (v,) in connection.sql(f"select {build_sql(connection)} from t").fetchall()]


def test_python_and_sql_parse_numbers_identically():
    expected = {
        "4.5": 4.5, "4,5": 4.5, "4.5e0": 4.5, "\uff14": 4, "1,234.5": 1234.5, "1.234,5": 1234.5,
        "0,0": 0, "\u22121": -1, "nan": None, "inf": None, "n/a": None, "1_0": None, "it's 4": None,
    }  # fmt: skip
    assert {text: parse_number(text) for text in expected} == expected
    assert evaluate_sql([*expected], lambda c: build_number_sql(c, "t", "x")) == [
        *expected.values()
    ]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 13:04:00", "2024-01-31T13:04", "2024-01-31T13:04:00Z", "2024/01/31 13:04",
        "2024-01-31T15:04:00+02:00", "31/01/2024 13:04", "1/31/2024 1:04 PM", "31.01.24 13:04:00",
        "31 Jan 2024 13:04:00", "31-Jan-24 13:04", "January 31, 2024 13:04", "1706706240",
        "1706706240000", "45322.544444444", "45322,544444444", "20240131130400",
        "Wed Jan 31 06:04:00 -0700 2024", "Wed, 31 Jan 2024 13:04:00 GMT",
    ],
)  # fmt: skip
def test_every_time_format_gives_the_same_timestamp(text):
    assert evaluate_sql([text], lambda c: build_timestamp_sql(c, "t", "x", None)) == [
        datetime(2024, 1, 31, 13, 4)
    ]


def test_date_order_is_inferred_or_requested():
    def parse_first(texts, order=None):
        return evaluate_sql(texts, lambda c: build_timestamp_sql(c, "t", "x", order))[0]

    assert parse_first(["01/02/2024", "13/02/2024"]) == datetime(2024, 2, 1)
    assert parse_first(["01/02/2024", "02/13/2024"]) == datetime(2024, 1, 2)
    assert parse_first(["01/02/2024"], "month-first") == datetime(2024, 1, 2)
    assert parse_first(["soon"]) is None
    with pytest.raises(InputError, match=r"--date-order.*\n.*01/02/2024"):
        parse_first(["01/02/2024"])
    with pytest.raises(InputError, match="different orders"):
        parse_first(["13/02/2024", "02/13/2024"])


def test_parse_rating():
    expected = {
        "4/5": 4, "4 / 5": 4, "4 Stars": 4, "1 star": 1, "3,5 out of 5 stars": 3.5, "★★★★": 4,
        "★★★½": 3.5, "★★☆☆☆": 2, "⭐\ufe0f⭐\ufe0f": 2, "4★": 4, "3½": 3.5, "½": 0.5, "-1,5": -1.5,
        "4/10": None, "★★☆": None, "4 5": None, "stars": None, "4/5/24": None,
    }  # fmt: skip
    assert {text: parse_rating(text, max_rating=5) for text in expected} == expected


def test_parse_scale():
    assert parse_scale("0.5:2:0.5") == (0.5, 1, 1.5, 2)
    assert parse_scale("-1:1") == (-1, 0, 1)
    assert parse_scale("0:0.3:0.1") == (0, 0.1, 0.2, 0.3)
    for text in ("5", "5:1", "1:1", "1:5:0", "1:5:3", "a:b", "1:inf", "nan:5", "0:100", "1:2:3:4"):
        with pytest.raises(InputError, match="scale"):
            parse_scale(text)
