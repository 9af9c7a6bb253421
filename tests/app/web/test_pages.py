import re
from dataclasses import replace

import pytest
from tests.marts_builder import publish_datasets
from tests.profiles.sample_data import GOODREADS, NOVELS, get_sample_dataset

from starwise.profiles.store import Profile

PAGES = ["", "for-you", "compare", "tick", "taste", "history", "item?id=9", "search?q=loud"]
RATING = {"ref": "id:1", "rating": "4"}


def upload_export(client, text, name="export.csv"):
    return client.post("/d/books/import", files={"file": (name, text.encode())})


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_before_and_after_an_import_and_escapes_titles(client, page):
    before = client.get(f"/d/books/{page}")
    upload_export(client, NOVELS + "<img src=y>,3\n")
    client.post("/d/books/rate", data={"ref": "id:9", "rating": "5"})
    client.post("/d/books/answer", data={"left": "id:9", "right": "id:1", "verdict": "left"})
    for response in (before, client.get(f"/d/books/{page}")):
        assert response.status_code == 200
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert not any(markup in response.text for markup in ("<img src=x", "<img src=y", "<b>"))


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {"Host": "rebound.example:8400"}, 400),
        ("GET", {"Host": "localhost.example"}, 400),
        ("GET", {"Origin": "http://other.example"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("GET", {"Host": "127.0.0.1:18400"}, 200),
        ("GET", {"Host": "[::1]:8400"}, 200),
        ("GET", {"Host": "LOCALHOST"}, 200),
        ("GET", {"Host": "[::2]:8400"}, 400),
        ("POST", {"Host": "rebound.example", "Origin": "http://rebound.example"}, 400),
        ("POST", {}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("POST", {"Origin": "http://other.example"}, 403),
        ("POST", {"Origin": "http://localhost:5000"}, 403),
        ("POST", {"Origin": "http://localhost:8400", "Content-Length": str(2**30)}, 413),
    ],
)
def test_other_sites_can_neither_read_nor_change_a_profile(client, home, method, headers, status):
    del client.headers["Origin"]
    page, form = ("rate", RATING) if method == "POST" else ("history", None)
    response = client.request(method, f"/d/books/{page}", headers=headers, data=form)
    assert response.status_code == status
    assert response.headers["x-content-type-options"] == "nosniff"
    assert Profile.find_all(home) == []


def test_next_field_cannot_redirect_to_another_site(client):
    form = RATING | {"next": "//other.example"}
    response = client.post("/d/books/rate", data=form, follow_redirects=False)
    assert response.headers["location"] == "/d/books/history"


def test_forms_return_to_the_current_url_without_its_empty_parameters(client):
    page = client.get("/d/books/for-you?genre=Comedy&since=&self=a%26b").text
    assert 'name="next" value="/d/books/for-you?genre=Comedy&amp;self=a%26b"' in page


def test_a_new_warehouse_shows_without_a_restart(client, home):
    assert "Simulated data" not in client.get("/").text
    publish_datasets(home, replace(get_sample_dataset("movies"), is_simulated=True))
    page = client.get("/").text
    assert "Simulated data" in page and "Picture 1" in page
    home.warehouse.unlink()
    assert "Nothing is published yet" in client.get("/").text


def test_ambiguous_match_is_corrected_and_download_escapes_formulas(client):
    assert "2 of 4 ratings matched" in upload_export(client, GOODREADS).text
    assert "1 doubtful row" in client.get("/d/books/history").text
    assert (
        "doubtful" not in client.post("/d/books/settle", data={"row": "row:3", "item": "id:7"}).text
    )
    client.post("/d/books/rate", data={"ref": "id:9", "rating": "5"})
    assert client.get("/d/books/export").text.splitlines()[-1].startswith("\"'=1+1")


def test_selecting_items_skips_none_on_the_next_page(client):
    def get_offered_refs(page):
        return re.findall(r'name="ref" value="(.*?)"', page)

    page = client.get("/d/books/tick").text
    next_url = re.search(r'value="(.*?)">Save and see more', page)[1]
    next_refs = get_offered_refs(client.get(next_url).text)
    assert next_refs and not set(next_refs) & set(get_offered_refs(page))
    response = client.post(
        "/d/books/mark", data={"ref": get_offered_refs(page)[-5:], "next": next_url}
    )
    assert get_offered_refs(response.text) == next_refs


def test_profiles_are_isolated(client):
    upload_export(client, GOODREADS)
    client.post("/profile", data={"name": "Guest"})
    assert "Mort" not in client.get("/d/books/history").text
    client.post("/profile", data={"name": "me"})
    assert "Mort" in client.get("/d/books/history").text


@pytest.mark.parametrize("genre", ["Comedy", "comedy"])
def test_rankings_within_a_genre(client, genre):
    page = client.get(f"/d/books/?genre={genre}").text
    assert "25 titles" in page and "Novel 1<" in page and "Novel 2<" not in page


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/nowhere", 404, "no page"),
        ("/d/comics/", 400, "choose from books"),
        ("/d/books/item?id=none", 400, "No item"),
        ("/d/books/for-you?since=soon", 400, "not a number"),
        ("/d/books/for-you?lesser_known=7", 400, "from 0 to 1"),
        ("/d/books/?page=1e30", 200, "No rated title"),
    ],
)
def test_invalid_url_shows_its_cause(client, path, status, cause):
    response = client.get(path)
    assert response.status_code == status and cause in response.text


def test_a_bad_upload_names_its_cause_and_changes_nothing(client, home):
    response = upload_export(client, "title,rating\nMort,4\nEric,great\n")
    assert response.status_code == 400 and "Line 3 of export.csv" in response.text
    assert Profile.find_all(home) == []


def test_upload_in_a_code_page_needs_the_encoding_field(client, home):
    files = {"file": ("export.csv", "title,rating\nThérèse Raquin,4\n".encode("cp1252"))}
    refused = client.post("/d/books/import", files=files)
    assert refused.status_code == 400 and Profile.find_all(home) == []
    assert "Encoding field" in refused.text and 'name="encoding"' in refused.text
    page = client.post("/d/books/import", files=files, data={"encoding": "cp1252"}).text
    assert "1 of 1 ratings matched" in page and "decoded as cp1252: Thérèse Raquin" in page


def test_shelf_parameter_selects_unmatched_items(client):
    upload_export(client, GOODREADS)
    page = client.get("/d/books/history?shelf=Outside+the+catalogue").text
    assert "A Book from Next Year" in page and "Persuasion" not in page
