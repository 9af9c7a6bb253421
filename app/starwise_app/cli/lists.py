"""Commands for recommendations, explanations, similar items and search."""

from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from starwise.core.errors import InputError
from starwise_app.cli.arguments import (
    DEFAULT_PROFILE,
    DatasetName,
    ProfileName,
    Title,
    YearFrom,
    YearTo,
)
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows
from starwise_app.cli.session import open_dataset, open_profile_service

if TYPE_CHECKING:
    from starwise.profiles.recommendation_service import RecommendationService
    from starwise.taste.recommender import Recommendation

app = typer.Typer()
PANEL = "Recommendations"


class Order(StrEnum):
    chance = "chance"
    rating = "rating"


class Method(StrEnum):
    bayesian = "bayesian"
    published = "published"


Length = Annotated[int, typer.Option("--top", "-n", min=1, help="How many rows.")]
UserId = Annotated[str | None, typer.Option("--user", help="A member of the dataset, not me.")]
By = Annotated[
    Order, typer.Option(help="The chance of picking it up and liking it, or the predicted rating.")
]
LesserKnown = Annotated[float, typer.Option(help="From 0 to 1: how far to discount popularity.")]
Genres = Annotated[list[str] | None, typer.Option("--genre", help="Only this genre; repeatable.")]
Adult = Annotated[bool, typer.Option("--adult", help="Include adult titles.")]
MethodOption = Annotated[Method, typer.Option(help="Our model, or the article's recipe.")]


@app.command("recommend", rich_help_panel=PANEL)
def print_recommendations(
    dataset: DatasetName,
    user: UserId = None,
    top: Length = 10,
    watchlist: Annotated[bool, typer.Option("--watchlist", help="Order my watchlist.")] = False,
    by: By = Order.chance,
    lesser_known: LesserKnown = 0.0,
    genres: Genres = None,
    exclude_genres: Annotated[
        list[str] | None, typer.Option("--not-genre", help="Leave this genre out; repeatable.")
    ] = None,
    year_from: YearFrom = None,
    year_to: YearTo = None,
    adult: Adult = False,
    all_volumes: Annotated[
        bool, typer.Option("--all-volumes", help="List any volume of a series, not just the next.")
    ] = False,
    method: MethodOption = Method.bayesian,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.table,
) -> None:
    """List what to pick up next, each with its reason."""
    from starwise.profiles.recommendation_service import ListOptions

    options = ListOptions(
        n=top,
        by=by.value,
        lesser_known=lesser_known,
        genres=genres or (),
        exclude_genres=exclude_genres or (),
        year_from=year_from,
        year_to=year_to,
        adult=adult,
        all_volumes=all_volumes,
        watchlist=watchlist,
    )
    service = _create_service(dataset, user, profile)
    if method is Method.published:
        print_rows(service.recommend_by_reference_method(options), output)
        return
    to_row = _format_recommendation if output is OutputFormat.table else asdict
    print_rows([*map(to_row, service.recommend(options))], output)


def _format_recommendation(item: Recommendation) -> dict[str, object]:
    from starwise.profiles.search_index import format_label

    return {
        "#": item.position,
        "title": format_label(item.title, item.creator, item.year),
        "stars": f"{item.expected_rating:.1f}",
        "like": f"{item.p_like:.0%}",
        "why": item.reason,
    }


@app.command("why", rich_help_panel=PANEL)
def explain_score(
    dataset: DatasetName,
    title: Title,
    user: UserId = None,
    by: By = Order.chance,
    lesser_known: LesserKnown = 0.0,
    top: Annotated[int, typer.Option("--top", "-n", min=1, help="How many parts to name.")] = 8,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Split a title's score into the crowd's view, named tastes and my own ratings."""
    from starwise.profiles.recommendation_service import ListOptions

    service = _create_service(dataset, user, profile)
    item = service.dataset.find_item(title)
    explanation = service.explain_item(item, ListOptions(by=by.value, lesser_known=lesser_known))
    print_message(
        f"{item.label}: predicted rating {explanation.expected_rating:.1f}, "
        f"{explanation.p_like:.0%} chance of liking it."
    )
    print_message(explanation.reason)
    print_message(f"The parts sum to its score, {explanation.score:.3f}.")
    if notice := service.dataset.served_scorer.explanation_notice:
        print_message(notice)
    item_ids = service.dataset.recommender.catalogue.item_ids
    rows = [
        {
            "kind": part.kind,
            "label": part.label,
            "value": part.value,
            "item_id": None
            if part.item is None or part.item >= len(item_ids)
            else item_ids[part.item],
        }
        for part in explanation.largest(top)
    ]
    print_rows(rows, output, ["kind", "label", "value"])


@app.command("similar", rich_help_panel=PANEL)
def print_similar_items(
    dataset: DatasetName,
    title: Title,
    top: Length = 10,
    genres: Genres = None,
    year_from: YearFrom = None,
    year_to: YearTo = None,
    adult: Adult = False,
    output: OutputOption = OutputFormat.table,
) -> None:
    """List the titles whose ratings rise and fall with this one's."""
    from starwise.profiles.recommendation_service import ListOptions, find_similar_items

    reader = open_dataset(dataset)
    item = reader.find_item(title)
    options = ListOptions(
        n=top, genres=genres or (), year_from=year_from, year_to=year_to, adult=adult
    )
    rows = [asdict(neighbor) for neighbor in find_similar_items(reader, item, options)]
    print_message(f"Like {item.label}:")
    print_rows(rows, output, ["item_id", "title", "creator", "year", "correlation"])


@app.command("search", rich_help_panel=PANEL)
def print_search_results(
    dataset: DatasetName,
    text: Annotated[str, typer.Argument(help="Words of a title or of its creator's name.")],
    top: Length = 10,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Find titles and their ids."""
    from starwise.profiles.search import search_items

    items = search_items(open_dataset(dataset).search_index, text, top)
    print_rows([{**item.to_row(), "n_ratings": item.n_ratings} for item in items], output)


def _create_service(dataset: str, user: str | None, profile: str) -> RecommendationService:
    from starwise.profiles.recommendation_service import RecommendationService
    from starwise.profiles.service import get_short_history_warning

    if user is not None:
        if not user:
            raise InputError("--user needs a member's id.")
        return RecommendationService.for_user(open_dataset(dataset), user)
    state = open_profile_service(dataset, profile).read_state()
    if warning := get_short_history_warning(state.n_usable):
        print_message(f"{warning} Try `starwise import`, `rate` or `compare`.")
    return RecommendationService.for_profile(state)
