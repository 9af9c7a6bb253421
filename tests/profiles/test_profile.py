import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from tests.marts_builder import build_dataset, publish_datasets
from tests.profiles.sample_data import BOOKS, GOODREADS, GOODREADS_OUTCOMES, get_sample_dataset

import starwise
from starwise.core.errors import InputError, StarwiseError
from starwise.profiles.comparisons import record_comparison
from starwise.profiles.records import ComparisonOutcome, InteractionStatus
from starwise.profiles.search_index import Item
from starwise.profiles.store import Profile

WRITER_SCRIPT = """
import sys
from starwise.core.home import Home
from starwise.profiles.records import ComparisonOutcome, ItemMetadata, Match
from starwise.profiles.store import Profile

for number in range(int(sys.argv[1])):
    with Profile.from_name(Home.locate()).open("books", write=True) as repository:
        items = [ItemMetadata(f"{sys.argv[2]} {number} {side}") for side in "ab"]
        pair = [repository.upsert_imported_item(item, Match()) for item in items]
        if number == 40:
            print("halfway through a write", flush=True)
            sys.stdin.read()
        repository.insert_comparison(*pair, ComparisonOutcome.left)
"""


def dump_profile(home):
    with closing(sqlite3.connect(Profile.from_name(home).path)) as connection:
        return list(connection.iterdump())


def get_ratings(service):
    items = service.read_state().profile_items
    return {
        item.descriptor.title: (item.ref, item.rating) for item in items if item.rating is not None
    }


def test_every_row_gets_its_outcome(import_text, get_service):
    report = import_text(GOODREADS)
    assert [tuple(row.to_row().values())[:4] for row in report.rows] == GOODREADS_OUTCOMES
    summary = " ".join(report.format_summary())
    assert (
        "2 of 4 ratings matched" in summary
        and "ends in 2017" in summary
        and "barely personal" in summary
    )
    state = get_service().read_state()
    assert (state.get_item_indexes(InteractionStatus.watchlist), state.history.seen) == ([5], [7])


def test_importing_twice_changes_nothing(import_text, home):
    import_text(GOODREADS)
    before = dump_profile(home)
    assert import_text(GOODREADS).n_changed == 0
    assert dump_profile(home) == before


def test_the_file_is_private_and_holds_no_reviews(import_text, home):
    import_text(GOODREADS)
    path = Profile.from_name(home).path
    assert path.stat().st_mode & 0o077 == 0
    assert b"SECRET" not in path.read_bytes()


def test_corrections_survive_a_new_import(import_text, get_service):
    import_text(GOODREADS)
    get_service().correct_match("Longitude", BOOKS[6])
    get_service().correct_match("Mort", None)
    get_service().rate_item("id:1", 1)
    report = import_text(GOODREADS.replace(",3,read", ",4,read").replace("Sobel", "Sobel Jr."))
    assert [row.match.item_id for row in report.rows[:3]] == ["1", None, "7"]
    assert get_ratings(get_service())[BOOKS[6].title] == ("id:7", 4)
    assert get_ratings(get_service())["Persuasion"] == ("id:1", 1)


def test_watchlist_file_does_not_clear_a_rating(import_text, get_service, home):
    publish_datasets(home, get_sample_dataset("movies"))
    import_text("Name,Year,Letterboxd URI,Rating\nTampopo,1985,u,4\n", "ratings.csv")
    for name in ("watched.csv", "watchlist.csv"):
        import_text("Name,Year,Letterboxd URI\nTampopo,1985,u\n", name)
    assert get_ratings(get_service("movies")) == {"Tampopo": ("id:3", 4)}


def test_two_sites_share_one_scale(import_text, get_service, home):
    publish_datasets(home, get_sample_dataset("books"), get_sample_dataset("movies"))
    import_text("Const,Your Rating,Title\ntt0084787,9,x\ntt0905372,4,y\n")
    import_text("Name,Year,Letterboxd URI,Rating\nTampopo,1985,u,3.5\n")
    history = get_service("movies").read_state().history
    assert (history.ratings, history.scale) == ([9, 4, 7], list(range(1, 11)))


def test_items_are_rematched_after_a_catalog_change_and_a_rollback(import_text, get_service, home):
    import_text(GOODREADS)
    get_service().correct_match("Longitude", BOOKS[6])
    get_service().rate_item("id:5", 3)
    record_comparison(get_service(), "id:5", "id:3", ComparisonOutcome.left)
    before = get_ratings(get_service()), get_service().read_state().history

    grown = [*BOOKS[5:], *BOOKS[:4], Item("", 0, "A Book from Next Year", creator="Someone New")]
    renumbered = [item._replace(item_id=str(n + 1)) for n, item in enumerate(grown)]
    publish_datasets(home, build_dataset("books", "books", renumbered, n_users=60))
    current = get_ratings(get_service())
    assert current["A Book from Next Year"] == ("id:59", 2)
    assert current[BOOKS[6].title] == ("id:2", 3)
    assert current["The Idiot"][0].startswith("row:")  # dropped from the catalog, and kept

    publish_datasets(home, get_sample_dataset("books"))
    assert (get_ratings(get_service()), get_service().read_state().history) == before


def test_an_export_goes_to_the_dataset_of_its_kind(import_text, home):
    publish_datasets(
        home,
        get_sample_dataset("books"),
        replace(get_sample_dataset("books"), name="demo-books"),
        get_sample_dataset("movies"),
    )
    assert import_text(GOODREADS).dataset.name == "books"
    assert import_text("title,rating\nTampopo,4\n").dataset.name == "movies"
    with pytest.raises(InputError, match="lists books"):
        import_text(GOODREADS, dataset="movies")
    with pytest.raises(InputError, match="--dataset"):
        import_text("title,rating\nNothing We Have,4\n")


def test_concurrent_writers_lose_no_transaction(private_home, home):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT, "30", name]) for name in "xy"]
    assert [writer.wait() for writer in writers] == [0, 0]
    with Profile.from_name(home).open("books") as repository:
        assert (len(repository.read_comparisons()), len(repository.read_imported_items())) == (
            60,
            120,
        )


def test_killed_writer_leaves_only_committed_transactions(home):
    command = [sys.executable, "-c", WRITER_SCRIPT, "99", "x"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline()
        writer.send_signal(signal.SIGKILL)
        writer.wait()
    with Profile.from_name(home).open("books") as repository:
        assert (len(repository.read_comparisons()), len(repository.read_imported_items())) == (
            40,
            80,
        )


def test_newer_or_damaged_profile_is_rejected_and_unchanged(import_text, get_service, home):
    import_text(GOODREADS)
    path = Profile.from_name(home).path
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("pragma user_version = 99")
    with pytest.raises(StarwiseError, match="format version 99"):
        get_service().rate_item("id:1", 3)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(StarwiseError, match="cannot be used"):
        get_service().rate_item("id:1", 3)
    assert path.read_bytes() == b"not a database" * 100


def test_profile_name_rejects_path_traversal(home):
    with pytest.raises(InputError):
        Profile.from_name(home, "../me")


def test_sql_sees_the_profiles(import_text, get_service, home):
    import_text(GOODREADS)
    record_comparison(get_service(), "id:1", "row:4", ComparisonOutcome.tie)
    results = starwise.open(home.root)
    joined = "from profile.history join marts.items using (dataset, item_id) select sum(rating)"
    assert results.sql(joined).to_numpy().tolist() == [[9]]
    query = "select profile, left_item_id, right_title, outcome from profile.comparisons"
    assert results.sql(query).to_numpy().tolist() == [["me", "1", "A Book from Next Year", "tie"]]


def test_corrections_keep_their_version_1_keys(import_text, get_service, home):
    import_text(GOODREADS)
    get_service().correct_match("Longitude", BOOKS[6])
    get_service().correct_match("Mort", None)
    with closing(sqlite3.connect(Profile.from_name(home).path)) as connection:
        rows = connection.execute(
            "select correction from works where correction is not null order by work_id"
        )
        rejected, selected = (json.loads(correction) for (correction,) in rows)
    assert rejected == {"chosen": None, "rejected": ["Mort (Discworld, #4) (Terry Pratchett)"]}
    fields = {"title": BOOKS[6].title, "creator": "Dava Sobel", "year": None, "ids": {"item": "7"}}
    assert selected == {"chosen": fields, "rejected": []}


def test_a_forgotten_title_leaves_no_trace(import_text, get_service, home):
    import_text(GOODREADS)
    record_comparison(get_service(), "id:1", "row:4", ComparisonOutcome.left)
    get_service().forget_item(get_service().resolve_title("a book from next year")[0])
    assert get_service().read_state().comparisons == []
    assert b"next year" not in Profile.from_name(home).path.read_bytes().lower()


def test_unmatched_row_and_same_title_item_are_both_candidates(import_text, get_service):
    import_text("title,author,rating\nMort,Someone Else,4\n")
    with pytest.raises(InputError, match=r"row:1 Mort .*; id:3 Mort"):
        get_service().resolve_title("mort")


@pytest.mark.parametrize("top", [5, 10, 100])
def test_any_decimals_give_a_scale_that_the_model_takes(import_text, get_service, top):
    import_text(
        "title,rating\n" + "".join(f"Novel {n},{top * (n + 1) / 41:.3f}\n" for n in range(40))
    )
    service = get_service()
    taste = service.dataset.recommender.fold_in(service.read_state().history)
    assert taste.scale[-1] == top


def test_equal_absent_titles_merge_across_sites_but_not_within_one(import_text, get_service, home):
    publish_datasets(home, get_sample_dataset("movies"))
    import_text("Const,Your Rating,Title,Year\ntt1,9,Home,2030\ntt2,4,Home,2030\ntt3,8,Away,2030\n")
    import_text("Name,Year,Letterboxd URI,Rating\nAway,2030,u,3.5\n")
    assert [
        profile_item.rating for profile_item in get_service("movies").read_state().profile_items
    ] == [9, 4, 3.5]
