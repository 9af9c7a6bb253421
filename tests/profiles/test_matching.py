from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.marts_builder import publish_datasets
from tests.profiles.sample_data import ANIME, BOOKS, FILMS, get_sample_dataset

from starwise.core.errors import InputError
from starwise.profiles.matching import ItemMatcher
from starwise.profiles.records import ItemMetadata
from starwise.profiles.search import AmbiguousTitleError, find_item, search_items
from starwise.profiles.search_index import Item, ItemSearchIndex
from starwise.profiles.titles import normalize_isbn

INDEXES = {
    "books": ItemSearchIndex(BOOKS),
    "movies": ItemSearchIndex(FILMS),
    "anime": ItemSearchIndex(ANIME),
}


@pytest.mark.parametrize(
    ("kind", "metadata", "expected"),
    [
        ("books", ItemMetadata("Another edition", ids={"goodreads": "2156"}), "1"),
        ("books", ItemMetadata("persuasion", "Austen, Jane", 2003), "1"),
        ("books", ItemMetadata("Persuasion"), "doubtful"),
        ("books", ItemMetadata("Persuasion", "Third Writer"), "absent"),
        ("books", ItemMetadata("Mort"), "3"),
        ("books", ItemMetadata("Mort (Death, #1; Discworld, #4)", "Terry Pratchett"), "3"),
        ("books", ItemMetadata("Mort (Discworld, #5)", "Terry Pratchett"), "doubtful"),
        ("books", ItemMetadata("Mort (Discworld, #4-6)", "Terry Pratchett"), "doubtful"),
        ("books", ItemMetadata("The Moomins at Sea (The Moomins, #8)", "Tove Jansson"), "doubtful"),
        ("books", ItemMetadata("The Moomins at Sea", "Tove Jansson"), "doubtful"),
        ("books", ItemMetadata("Idiot, The", "F. Dostoevsky"), "5"),
        ("books", ItemMetadata("ИДИОТ"), "5"),
        ("books", ItemMetadata("Middlemarch: A Study", "George Eliot"), "doubtful"),
        ("books", ItemMetadata("Middlemarsh", "George Eliot"), "doubtful"),
        ("books", ItemMetadata("A Study", "George Eliot", ids={"isbn": "9780306406157"}), "6"),
        ("books", ItemMetadata("Physics", "Someone Else", ids={"isbn": "306406152"}), "absent"),
        ("movies", ItemMetadata("La cosa", ids={"imdb": "84787"}), "1"),
        ("movies", ItemMetadata("The Thing", year=1983), "1"),
        ("movies", ItemMetadata("Thing", year=1983), "doubtful"),
        ("movies", ItemMetadata("The Thing (2011)"), "2"),
        ("movies", ItemMetadata("The Thing", year=1951), "absent"),
        ("movies", ItemMetadata("The Thing", year=1982, ids={"imdb": "1"}), "doubtful"),
        ("movies", ItemMetadata("Dandelion", year=1985), "3"),
        ("movies", ItemMetadata("Tampopo, or Noodles (1985)", ids={"movielens": "3"}), "3"),
        ("movies", ItemMetadata("Brazil (1985)", ids={"movielens": "3"}), "absent"),
        ("movies", ItemMetadata("Rocky III", year=1980), "absent"),
        ("movies", ItemMetadata("Nightfall", year=1957), "doubtful"),
        ("anime", ItemMetadata("Puranetesu", ids={"mal": "329"}), "1"),
    ],
)
def test_only_conclusive_evidence_matches(kind, metadata, expected):
    match = ItemMatcher(INDEXES[kind], kind).match(metadata)
    assert (match.item_id or match.outcome) == expected


def test_ids_of_a_simulated_catalog_are_ignored():
    metadata = ItemMetadata("A Real Book", ids={"goodreads": "2156"})
    assert ItemMatcher(INDEXES["books"], "books", is_simulated=True).match(metadata).item_id is None


def test_both_isbns_of_a_book_agree_and_a_rounded_one_is_dropped():
    assert normalize_isbn("978-0-306-40615-7") == normalize_isbn("306406152") == "030640615"
    assert normalize_isbn("9.78031E+12") is normalize_isbn("9780310000000") is None


@pytest.mark.parametrize(
    ("kind", "text", "item_id"),
    [
        ("books", "id:2", "2"),
        ("books", "7", "7"),
        ("books", "therese raquin", "8"),
        ("books", "persuasion by austen", "1"),
        ("books", "lone genius", "7"),
        ("books", "midlemarch", "6"),
        ("movies", "thing 1982", "1"),
        ("movies", "The Thing (2011)", "2"),
    ],
)
def test_approximate_titles_are_found(kind, text, item_id):
    assert find_item(INDEXES[kind], text).item_id == item_id


def test_an_ambiguous_title_lists_its_candidates():
    with pytest.raises(AmbiguousTitleError, match=r"id:1 The Thing \(1982\); id:2 The Thing"):
        find_item(INDEXES["movies"], "the thing")
    with pytest.raises(AmbiguousTitleError, match="Rocky II"):
        find_item(INDEXES["movies"], "Rocky IV")


def test_a_number_that_is_an_id_and_starts_a_title_is_ambiguous():
    index = ItemSearchIndex([Item("2001", 0, "Some Sequel"), Item("5", 1, "2001: An Odyssey")])
    with pytest.raises(AmbiguousTitleError):
        find_item(index, "2001")


@given(st.text(max_size=30))
def test_any_query_returns_an_item_or_raises_input_error(text):
    ItemMatcher(INDEXES["books"], "books").match(ItemMetadata(text, text))
    try:
        assert find_item(INDEXES["books"], text) in BOOKS
    except InputError as error:
        assert str(error).endswith(".")


def test_warehouse_index_agrees_with_the_in_memory_index(home, get_service):
    books = get_sample_dataset("books")
    items = books.items.copy()
    items.loc[10:13, "title"] = ["Ender's Game", "Salt&Pepper", "Ǆungla `Øst`", None]
    publish_datasets(home, replace(books, items=items))
    warehouse_index = get_service().dataset.search_index
    memory_index = ItemSearchIndex(warehouse_index.items)
    texts = [
        "enders",
        "salt and pepper",
        "and",
        "dzungla ost",
        "14",
        "идиот",
        "at sea",
        "zola 1867",
    ]
    for text in [*texts, "writer3", "Idiot, The", "midlemarch"]:
        assert (
            search_items(warehouse_index, text, 99) == search_items(memory_index, text, 99) != []
        ), text
    for text in ("!!!", "\0", "\udcff", "id:\udcff"):
        with pytest.raises(InputError):
            find_item(warehouse_index, text)


def test_id_or_exact_query_does_not_load_every_item(get_service):
    index = get_service().dataset.search_index
    for text in ("id:7", "longitude", "lone genius"):
        assert find_item(index, text).item_id == "7"
    assert "items" not in vars(index)
