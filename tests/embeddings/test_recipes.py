import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.embeddings.toy_datasets import generate_ratings, generate_topic_tags, write_marts

from starwise.core.errors import InputError
from starwise.embeddings.embedding import Embedding
from starwise.embeddings.names import build_tag_names
from starwise.embeddings.settings import EmbeddingSettings, FactorizationSettings
from starwise.embeddings.stop_words import format_tag, is_descriptive_tag
from starwise.warehouse.content_embedding import embed_content
from starwise.warehouse.reference_embedding import embed_reference

RATINGS = generate_ratings()
SETTINGS = EmbeddingSettings()
ITEMS = range(80)
GENRES = generate_topic_tags("genre", ITEMS)
DATASETS = {
    "shelves": ("books", generate_topic_tags("shelf", ITEMS), "shelves"),
    "genome": ("movies", generate_topic_tags("genome", ITEMS) + GENRES, "genome"),
    "user tags": ("movies", generate_topic_tags("user_tag", ITEMS) + GENRES, "tags"),
    "too little genome": ("movies", generate_topic_tags("genome", range(8)) + GENRES, "tags"),
    "anime": ("anime", GENRES, "factorisation"),
    "films without content": ("movies", [], "factorisation"),
    "no content": ("other", [], "factorisation"),
}


def embed_dataset(name, settings=SETTINGS, train=RATINGS):
    kind, tags, _ = DATASETS[name]
    return embed_reference(write_marts(RATINGS, tags, kind), "toy", train, settings)


@pytest.mark.parametrize("name", DATASETS)
def test_each_dataset_selects_its_recipe_and_clusters_topics(name):
    embedding = embed_dataset(name, replace(SETTINGS, film_dimensions=3, book_dimensions=3)).full
    assert embedding.method == DATASETS[name][2]
    assert len(set(embedding.names)) == embedding.vectors.shape[1]
    np.testing.assert_allclose(embedding.vectors.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(embedding.vectors.std(axis=0), 1, atol=1e-5)
    distances = np.linalg.norm(embedding.vectors[:, None] - embedding.vectors, axis=2)
    nearest = np.argsort(distances, axis=1)[:, 1]
    assert np.mean(nearest % 4 == np.arange(80) % 4) > 0.9


@pytest.mark.parametrize("name", ["shelves", "user tags", "anime"])
def test_ratings_outside_the_training_set_change_nothing(name):
    kind, tags, _ = DATASETS[name]
    train = RATINGS.subset(RATINGS.users < 90)
    with_more, without = (write_marts(ratings, tags, kind) for ratings in (RATINGS, train))
    for embed in (embed_content, lambda *arguments: embed_reference(*arguments).full):
        first, second = (
            embed(connection, "toy", train, SETTINGS) for connection in (with_more, without)
        )
        np.testing.assert_array_equal(first.vectors, second.vectors)


def test_small_data_cap_the_dimensions_and_project_the_rest():
    embedding = embed_dataset("genome", replace(SETTINGS, min_fitted_items=20)).full
    assert embedding.dimensions == 4
    assert embedding.vectors.any(axis=1).all()


def test_the_prior_gets_fewer_dimensions_only_when_histories_are_short():
    settings = replace(SETTINGS, prior_dimensions=3)
    assert embed_dataset("shelves", settings).for_prior.dimensions == 16
    short = embed_dataset("shelves", settings, RATINGS.subset(np.arange(0, len(RATINGS), 5)))
    assert (short.full.dimensions, short.for_prior.dimensions) == (16, 3)


def test_positive_item_has_a_tag_in_the_dimension_name():
    tags = generate_topic_tags("shelf", range(79))
    embedding = embed_content(write_marts(RATINGS, tags, "books"), "toy", RATINGS, SETTINGS)
    assert not {"kindle", "owned", "read"} & set(" ".join(embedding.names).replace(",", "").split())
    for name, values in zip(embedding.names, embedding.vectors.T, strict=True):
        tagged_items = {item for item, _, tag, _ in tags if format_tag(tag) in name.split(", ")}
        assert set() < set(np.flatnonzero(values > 0)) <= tagged_items
    topics = {frozenset(np.flatnonzero(values > 0) % 4) for values in embedding.vectors.T}
    assert topics >= {frozenset([topic]) for topic in range(4)}
    assert not embedding.has_content[79] and not embedding.vectors[79].any()


def test_creator_names_a_dimension():
    connection = write_marts(RATINGS)
    connection.execute("update marts.items set creator = 'Other ' || item_index % 20")
    connection.execute(
        "update marts.items set creator = 'Studio Kite, Partner' where item_index < 16"
    )
    assert embed_content(connection, "toy", RATINGS, SETTINGS).names[0] == "Studio Kite"


@pytest.mark.parametrize("tags", [[], [(item, "genre", "Drama", 1) for item in ITEMS]])
def test_uninformative_content_gives_no_dimensions(tags):
    embedding = embed_content(write_marts(RATINGS, tags), "toy", RATINGS, SETTINGS)
    assert embedding.vectors.shape == (80, 0)
    assert not embedding.has_content.any()


def test_stop_words_are_distinguished_from_descriptive_tags():
    stop_tags = "to-read kindle books-i-own read-in-2015 5-stars didn-t-finish e-books 2016"
    assert not any(map(is_descriptive_tag, [*stop_tags.split(), "In Netflix queue", "fiction"]))
    descriptive = "discworld science-fiction 19th-century world-war-2 1920s comic-books روايات"
    assert all(map(is_descriptive_tag, descriptive.split()))
    assert [*map(format_tag, ["children-s-books", "Sci-Fi"])] == ["children's books", "sci-fi"]


def test_a_name_skips_other_spellings_and_weak_tags():
    tags = ["young-adult", "ya", "vampires", "vampire-books", "cooking"]
    assert build_tag_names(np.array([[1, 0.9, 0.8, 0.7, 0.1]]).T, tags) == ["young-adult, vampires"]


def test_save_and_load(tmp_path):
    embedding, path = embed_dataset("genome").full, tmp_path / "embedding.npz"
    embedding.save(path)
    np.testing.assert_equal(vars(Embedding.load(path)), vars(embedding))
    np.savez(path, format_version=99)
    with pytest.raises(InputError, match="format version 99"):
        Embedding.load(path)


@pytest.mark.parametrize(
    ("settings", "name", "value"),
    [
        (EmbeddingSettings, "film_dimensions", 0),
        (EmbeddingSettings, "max_tags", 10**6),
        (EmbeddingSettings, "min_fitted_items", 10**6),
        (FactorizationSettings, "learning_rate", float("nan")),
        (FactorizationSettings, "item_bias_penalty", -1),
    ],
)
def test_error_names_invalid_setting(settings, name, value):
    with pytest.raises(InputError, match=name):
        settings(**{name: value})


@pytest.mark.real_data
def test_real_shelves_give_recognizable_names(shared):
    books = pd.read_csv(shared / "data/books/books.csv")
    shelves = pd.read_csv(shared / "data/books/book_tags.csv").query("count > 0")
    shelves = shelves.merge(pd.read_csv(shared / "data/books/tags.csv"))
    shelves = shelves.merge(books[["goodreads_book_id"]].reset_index()).assign(kind="shelf")
    ratings = generate_ratings(n_users=5, n_items=len(books))
    connection = write_marts(
        ratings, shelves[["index", "kind", "tag_name", "count"]].to_numpy(), "books"
    )
    embedding = embed_content(connection, "toy", ratings, SETTINGS)
    assert not re.search(r"\b(read|own|owned|kindle|audio|favorites)\b", " ".join(embedding.names))
    for title, word in [("Mort (Death", "discworld"), ("Dune (Dune", "science fiction")]:
        book = books.index[books["title"].str.startswith(title)][0]
        assert word in embedding.names[embedding.vectors[book].argmax()]


@pytest.mark.parametrize("n_items", [2, 11])
@pytest.mark.parametrize("name", ["shelves", "genome", "user tags", "anime"])
def test_tiny_datasets_give_finite_vectors(name, n_items):
    kind, tags, _ = DATASETS[name]
    ratings = generate_ratings(3, n_items, density=1)
    connection = write_marts(ratings, [row for row in tags if row[0] < n_items], kind)
    full = embed_reference(connection, "toy", ratings, SETTINGS).full
    assert 1 <= full.dimensions <= 3
    assert np.isfinite(full.vectors).all()
    assert np.isfinite(embed_content(connection, "toy", ratings, SETTINGS).vectors).all()
