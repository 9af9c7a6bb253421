import gzip
import io
import zipfile

import pytest
from tests.profiles.sample_data import GOODREADS

from starwise.core.errors import InputError
from starwise.profiles.importers import archives, myanimelist
from starwise.profiles.importers.reader import read_export, read_export_file
from starwise.profiles.records import UserScale

FILM_HEADER = "Date,Name,Year,Letterboxd URI"
LETTERBOXD = {
    "profile.csv": "Username,Email Address\nreader,SECRET@example.org\n",
    "deleted/ratings.csv": f"{FILM_HEADER},Rating\n2026-01-01,Rocky II,1979,u,0.5\n",
    "ratings.csv": f"{FILM_HEADER},Rating\n2026-01-01,Tampopo,1985,u,4.5\n",
    "watched.csv": f"{FILM_HEADER}\n2026-01-01,Tampopo,1985,u\n2026-01-01,The Thing,1982,u\n",
    "watchlist.csv": f"{FILM_HEADER}\n2026-01-01,Nightfall,1956,u\n2026-01-01,Tampopo,1985,u\n",
}
LETTERBOXD_ROWS = [
    ("Tampopo", "seen", 4.5),
    ("The Thing", "seen", None),
    ("Nightfall", "watchlist", None),
]
ANIME_LIST = """<?xml version="1.0" encoding="UTF-8" ?>
<myanimelist><myinfo><user_export_type>1</user_export_type></myinfo>
<anime><series_animedb_id>329</series_animedb_id><series_title><![CDATA[Planetes]]></series_title>
<my_score>3</my_score><my_status>Dropped</my_status></anime>
<anime><series_animedb_id>3701</series_animedb_id><series_title>Kaiba</series_title>
<my_score>0</my_score><my_status>Plan to Watch</my_status></anime></myanimelist>"""


def read_rows(content, name="export.csv", scale=None):
    content = content.encode() if isinstance(content, str) else content
    return [(r.metadata.title, r.status, r.rating) for r in read_export(content, name, scale).rows]


def create_zip(files, directory=""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(directory + name, text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "source", "metadata", "rating", "high"),
    [
        (
            "Title,Authors,ISBN/UID,Read Status,Star Rating\nMort,T Pratchett,9.78E+12,read,3.75",
            "StoryGraph",
            ("Mort", "T Pratchett", None),
            3.75,
            5,
        ),
        (
            'Title,Author,Status,Hardcover Book ID,Rating\nIdiot,"A B (Translator), F D",Read,7,4',
            "Hardcover",
            ("Idiot", "F D", None),
            4,
            5,
        ),
        (
            "Const,You rated,Title,Year\ntt0084787,9,La cosa,1982",
            "IMDb",
            ("La cosa", None, 1982),
            9,
            10,
        ),
        ("movie_id,imdb_id,rating,title\n3,0092048,0.5,T", "MovieLens", ("T", None, None), 0.5, 5),
        ("Film;Score;Year\nTampopo;7,5;1985", "table", ("Tampopo", None, 1985), 7.5, 10),
        ("Title,Rating\nMort,★★★½", "table", ("Mort", None, None), 3.5, 5),
        ("Title,Rating\nMort,4\nAverage,4", "table", ("Mort", None, None), 4, 5),
        ("Title,Rating\nMort,4/10", "table", ("Mort", None, None), 4, 10),
    ],
)
def test_site_is_detected_from_its_columns(text, source, metadata, rating, high):
    export = read_export(text.encode(), "export.csv")
    (row,) = export.rows
    assert (export.source, row.rating, row.scale.high) == (source, rating, high)
    assert (row.metadata.title, row.metadata.creator, row.metadata.year) == metadata


def test_goodreads_shelves_give_the_status_of_unrated_rows():
    assert [row[1:] for row in read_rows(GOODREADS)[3:]] == [
        ("seen", 2),
        ("watchlist", None),
        ("seen", None),
    ]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"My library\n\n{text.replace('My Rating', 'MY RATING ')},,,,\n\n".encode(),
        lambda text: create_zip({"library.csv": text}),
    ],
)
def test_a_resaved_export_reads_the_same(resave):
    assert read_rows(resave(GOODREADS)) == read_rows(GOODREADS)


@pytest.mark.parametrize(
    ("text", "title", "encoding"),
    [
        (GOODREADS.replace("Longitude", "Thérèse"), "Thérèse", "cp1252"),
        (LETTERBOXD["ratings.csv"].replace("Tampopo", "Amélie"), "Amélie", "cp1252"),
        ("title,rating\nLa città,4\n", "La città", "cp1252"),
        ("title,rating\nDługa zima,4\n", "Długa zima", "cp1250"),
    ],
)
def test_export_in_a_code_page_needs_its_encoding(text, title, encoding):
    with pytest.raises(InputError, match=r"not valid utf-8; .* --encoding"):
        read_export(text.encode(encoding), "export.csv")
    export = read_export(text.encode(encoding), "export.csv", encoding=encoding)
    assert export.rows == read_export(text.encode(), "export.csv").rows
    assert export.encoding_notices == [f"export.csv was decoded as {encoding}: {title}"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_imdb_export_needs_no_encoding(encoding):
    content = "Const,Your Rating,Title\ntt1,8,La città\n".encode(encoding)
    assert read_rows(content) == [("La città", "seen", 8)]


def test_declared_code_page_does_not_apply_to_the_utf8_files_of_a_zip():
    files = {
        "ratings.csv": LETTERBOXD["ratings.csv"].replace("Tampopo", "Amélie").encode("cp1252"),
        "watchlist.csv": f"{FILM_HEADER}\n2026-01-01,Léon,1994,u\n",
    }
    export = read_export(create_zip(files), "letterboxd.zip", encoding="cp1252")
    assert [row.metadata.title for row in export.rows] == ["Amélie", "Léon"]


@pytest.mark.parametrize("encoding", ["western", "hex", "undefined"])
def test_unknown_encoding_is_refused(encoding):
    with pytest.raises(InputError, match="not a text encoding"):
        read_export(GOODREADS.encode(), "export.csv", encoding=encoding)


@pytest.mark.parametrize("directory", ["", "letterboxd-reader/"])
def test_letterboxd_zip_gives_one_row_for_each_film(directory):
    assert read_rows(create_zip(LETTERBOXD, directory), "letterboxd.zip") == LETTERBOXD_ROWS


def test_letterboxd_zip_that_the_browser_unpacked(tmp_path):
    zipfile.ZipFile(io.BytesIO(create_zip(LETTERBOXD))).extractall(tmp_path)
    rows = read_export_file(tmp_path).rows
    assert [(row.metadata.title, row.status, row.rating) for row in rows] == LETTERBOXD_ROWS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_myanimelist(pack):
    rows = read_rows(pack(ANIME_LIST.encode()), "list.xml")
    assert rows == [("Planetes", "seen", 3), ("Kaiba", "watchlist", None)]


def test_zero_in_a_custom_table_depends_on_the_scale():
    table = "title,rating\nMort,0\nEric,4\n"
    with pytest.raises(InputError, match="--scale 0:5"):
        read_rows(table)
    assert read_rows(table, scale=UserScale.parse("0:5"))[0] == ("Mort", "seen", 0)
    assert read_rows(table, scale=UserScale.parse("0:100"))[1] == ("Eric", "seen", 4)
    assert read_rows(table, scale=UserScale.parse("1:5"))[0] == ("Mort", "seen", None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "not an export"),
        ("title,rating\n", "no titles"),
        ("title,rating\nMort,4\nEric,45\n", "one rating of 45"),
        ("title,rating\nMort,4\nEric,great\n", 'Line 3 .* "great"'),
        (GOODREADS.replace(",4.0,", ",45,"), "Line 4 .* 45"),
        (LETTERBOXD["watched.csv"], "whether you have seen"),
        (ANIME_LIST.replace("type>1<", "type>2<"), "manga"),
        (ANIME_LIST[:-30], "damaged"),
        ('<!DOCTYPE m [<!ENTITY a "aa">]><myanimelist>&a;</myanimelist>', "entities"),
        ("<html></html>", "not a MyAnimeList"),
        (create_zip(LETTERBOXD)[:200], "damaged"),
        (create_zip({"[Content_Types].xml": ""}), "workbook"),
        (create_zip({"profile.csv": "title,rating\nMort,4"}), "no single export"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_rows(content)


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda big: create_zip({"ratings.csv": big})]
)
def test_oversized_files_are_refused(pack):
    with pytest.raises(InputError, match="over 64 MB"):
        read_rows(pack(b"0" * (archives.MAX_BYTES + 1)))


def test_xml_with_too_many_tags_is_refused_before_it_is_parsed():
    with pytest.raises(InputError, match="XML tags"):
        read_rows("<myanimelist>" + "<a>" * myanimelist.MAX_TAGS)
