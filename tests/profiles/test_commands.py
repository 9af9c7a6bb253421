import csv
import io
import subprocess
import sys
from dataclasses import replace

import pytest
from tests.marts_builder import publish_datasets
from tests.profiles.sample_data import (
    GOODREADS,
    GOODREADS_OUTCOMES,
    MARKUP_TITLE,
    NOVELS,
    get_sample_dataset,
)

pytestmark = pytest.mark.usefixtures("home")


def get_titles(result):
    return [row["title"] for row in result.rows]


def test_import_prints_an_object_for_each_row(run_cli, tmp_path):
    (tmp_path / "library.csv").write_text(GOODREADS)
    result = run_cli("import", tmp_path / "library.csv", "--output", "json")
    rows = [(row["title"], row["outcome"], row["item_id"], row["rating"]) for row in result.rows]
    assert rows == GOODREADS_OUTCOMES
    assert "starwise settle books" in result.stderr
    assert [row["item_id"] for row in run_cli("settle", "books", "-o", "json").rows] == ["7"]
    run_cli("settle", "books", "longitude", "id:7")
    assert run_cli("settle", "books", "-o", "json").rows == []


def test_import_reads_a_code_page_only_with_the_encoding_option(run_cli, tmp_path):
    path = tmp_path / "library.csv"
    path.write_text("title,rating\nThérèse Raquin,4\n", encoding="cp1252")
    refused = run_cli("import", path)
    assert refused.exit_code == 2 and "--encoding" in refused.stderr
    [row] = run_cli("import", path, "--encoding", "windows-1252", "-o", "json").rows
    assert (row["title"], row["item_id"]) == ("Thérèse Raquin", "8")


def test_recommend_excludes_seen_and_hidden_items_and_applies_filters(run_cli, import_text):
    import_text(NOVELS)
    import_text(GOODREADS)
    titles = get_titles(run_cli("recommend", "books", "-n", 99, "-o", "json"))
    assert titles and not {"Novel 3", "Thérèse Raquin"} & set(titles)
    run_cli("hide", "books", "Novel 30")
    filters = ["--genre", "horror", "--since", 1978, "--until", 1983, "--by", "rating"]
    rows = run_cli("recommend", "books", *filters, "-o", "json").rows
    assert {row["title"] for row in rows} == {"Novel 28", "Novel 32"}
    assert rows[0]["expected_rating"] >= rows[1]["expected_rating"]
    assert get_titles(run_cli("recommend", "books", "--watchlist", "-o", "json")) == ["Middlemarch"]


def test_adult_titles_are_listed_only_when_asked(run_cli, home):
    publish_datasets(home, get_sample_dataset("movies"))
    command = ["recommend", "movies", "-n", 99, "-o", "json"]
    assert "After Dark" not in get_titles(run_cli(*command))
    assert "After Dark" in get_titles(run_cli(*command, "--adult"))


def test_recommend_for_a_user_excludes_their_rated_items(run_cli):
    ratings = get_sample_dataset("books").ratings
    rated = set(ratings.item_ids[ratings.items[ratings.users == 7]])
    rows = run_cli("recommend", "books", "--user", 7, "-o", "json").rows
    assert len(rows) == 10 and not rated & {row["item_id"] for row in rows}


def test_why_sums_to_the_listed_score(run_cli, import_text):
    import_text(NOVELS)
    first = run_cli("recommend", "books", "-o", "json").rows[0]
    parts = run_cli("why", "books", f"id:{first['item_id']}", "-o", "json").rows
    assert sum(part["value"] for part in parts) == pytest.approx(first["score"], abs=1e-4)


def test_reference_regression_follows_the_ratings(run_cli, import_text):
    books = get_sample_dataset("books")
    utility = dict(zip(books.items["title"], books.content.vectors[:, 0], strict=True))
    stars = {f"Novel {n}": 4 + (utility[f"Novel {n}"] > 0) for n in range(30)}
    import_text(
        "title,rating\n" + "".join(f"{title},{rating}\n" for title, rating in stars.items())
    )
    titles = get_titles(
        run_cli("recommend", "books", "--method", "published", "-n", 3, "-o", "json")
    )
    assert all(utility[title] > 0 and title not in stars for title in titles)


def test_empty_profile_selects_compares_undoes_and_resumes(run_cli):
    first = run_cli("compare", "books", stdin="1 2 3 4\nmort\nc\n1\nt\n2\nu\nq\n")
    assert "Ticked Mort" in first.stderr and "Answers saved: 2" in first.stderr
    resumed = run_cli("compare", "books", stdin="")
    assert first.stderr.splitlines()[-4:] == resumed.stderr.splitlines()[-4:]
    answers = run_cli("export", "--comparisons", "-o", "json").rows
    assert [row["outcome"] for row in answers] == ["left", "tie"]
    for method in ("bayesian", "published"):
        assert len(run_cli("ranking", "books", "--method", method, "-o", "json").rows) in (3, 4)


def test_an_export_imports_into_another_profile_unchanged(run_cli, import_text, tmp_path):
    import_text(GOODREADS)
    run_cli("rate", "books", "id:9", "4")
    run_cli("rate", "books", "Unlisted", "8", "--new", "--scale", "1:10")
    run_cli("hide", "books", "Novel 3")
    (tmp_path / "mine.csv").write_text(run_cli("export").stdout)
    assert run_cli("import", tmp_path / "mine.csv", "--profile", "copy").exit_code == 0

    def export_rows(profile):
        rows = run_cli("export", "--profile", profile, "-o", "json").rows
        return [row | {"source": None} for row in rows]

    assert export_rows("copy") == export_rows("me") and len(export_rows("me")) == 9
    assert [row["profile"] for row in run_cli("profiles", "-o", "json").rows] == ["copy", "me"]


def test_compare_suggests_a_list_for_the_same_profile(run_cli):
    result = run_cli("compare", "books", "--profile", "guest", stdin="1 2\nc\n1\nq\n")
    assert result.stderr.endswith("starwise recommend books --profile guest\n")


def test_export_needs_no_warehouse(run_cli, import_text, home):
    import_text(GOODREADS)
    home.warehouse.unlink()
    assert len(run_cli("export", "-o", "json").rows) == 6


def test_rate_clear_and_forget(run_cli, import_text):
    import_text(GOODREADS)
    run_cli("rate", "books", "mort", "--clear")
    run_cli("forget", "books", "a book from next year")
    rows = run_cli("export", "-o", "json").rows
    assert [row["rating"] for row in rows] == [5, None, 3, None, None]


def test_markup_in_a_title_is_escaped(run_cli):
    output = run_cli("rate", "books", "id:9", "5").stderr + run_cli("ranking", "books").stdout
    assert output.count("[bold red]Loud[/]") == 2 and "\x1b" not in output
    (row,) = csv.DictReader(io.StringIO(run_cli("export").stdout))
    assert row["title"].startswith("'=1+1")
    assert get_titles(run_cli("search", "books", "loud", "-o", "json")) == [MARKUP_TITLE]


def test_simulated_data_are_labeled(run_cli, home):
    publish_datasets(home, replace(get_sample_dataset("books"), is_simulated=True))
    assert "simulated" in run_cli("similar", "books", "mort").stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("recommend comics", "choose from books"),
        ("recommend books --genre polka", "no genre"),
        ("recommend books --user nobody", "nobody"),
        ("recommend books --profile nobody", "no profile"),
        ("recommend books --watchlist", "watchlist"),
        ("why books persuasion", "id:2 Persuasion (Robert Other, 2001)"),
        ("rate books mort 7", "1 to 5"),
        ("check books", "needs 15 ratings"),
        ("import missing.csv", "cannot be read"),
    ],
)
def test_invalid_input_exits_with_its_cause(run_cli, command, cause):
    result = run_cli(*command.split())
    assert result.exit_code == 2 and cause in result.stderr.splitlines()[-1] and not result.stdout


def test_reading_commands_import_no_heavy_dependency(tmp_path):
    (tmp_path / "novels.csv").write_text(NOVELS)
    script = f"""
import sys
from starwise_app.cli.main import app
for command in (
    "import {tmp_path}/novels.csv", "recommend books", "taste books", "check books", "rank books",
    "versus books id:1 id:2", "why books mort", "similar books mort", "search books mort", "export",
):
    app(command.split(), standalone_mode=False)
heavy = {{"prefect", "dbt", "mlflow", "sklearn", "numba", "matplotlib", "pandas", "cmdstanpy"}}
sys.exit(", ".join(heavy & set(sys.modules)) or 0)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_rank_and_versus_agree(run_cli):
    filters = ["--genre", "comedy", "--from-year", 1951, "--to-year", 1953]
    best, second = get_titles(run_cli("rank", "books", *filters, "-o", "json"))
    assert {best, second} == {"Novel 1", "Novel 3"}
    (row,) = run_cli("versus", "books", best, second, "-o", "json").rows
    assert (row["title"], row["rival"]) == (best, second) and row["lead"] > 0
