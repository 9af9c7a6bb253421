"""Views of the dataset itself: rankings, search and items."""

import math

from starlette.responses import RedirectResponse, Response

from starwise.profiles.recommendation_service import (
    ListOptions,
    RecommendationService,
    find_similar_items,
    predict_level_probabilities,
)
from starwise.profiles.search import search_items
from starwise.warehouse import NothingPublishedError
from starwise_app.web.context import RequestContext

PAGE_SIZE = 50
N_NEIGHBORS = 8


def show_index(context: RequestContext) -> Response:
    """Redirect to the first dataset, or show the welcome page if none is published."""
    try:
        datasets = context.results.get_datasets()
    except NothingPublishedError:
        datasets = []
    if not datasets:
        return context.render("welcome.html")
    return RedirectResponse(context.build_url("rankings", datasets[0].name), 303)


def show_rankings(context: RequestContext) -> Response:
    """Show one page of the ranks, overall or within `genre`."""
    offset = (context.page_number - 1) * PAGE_SIZE
    genre = context.get_text("genre") or None
    rows = context.dataset.read_ranks(genre=genre, top=offset + PAGE_SIZE)[offset:]
    n_ranked = context.dataset.count_ranked_items(genre)
    # Intervals widen with rank, so the axis is logarithmic, and spans what this page shows.
    low = math.log(min((row["rank_low"] for row in rows), default=1))
    high = max(math.log(max((row["rank_high"] for row in rows), default=1)), low + 1)

    def get_axis_position(rank: float) -> float:
        return round(3 + 94 * (math.log(rank) - low) / (high - low), 2)

    steps = (1,) if high - low > math.log(500) else (1, 3)
    ticks = [step * 10**power for power in range(8) for step in steps]
    return context.render(
        "rankings.html",
        rows=rows,
        n_ranked=n_ranked,
        has_more=offset + len(rows) < n_ranked,
        get_axis_position=get_axis_position,
        ticks=[tick for tick in ticks if low <= math.log(tick) <= high],
    )


def show_search_results(context: RequestContext) -> Response:
    """Show the items that match `q`."""
    query = context.get_text("q").strip()
    items = search_items(context.dataset.search_index, query, PAGE_SIZE) if query else []
    return context.render("search.html", items=items)


def show_item(context: RequestContext) -> Response:
    """Show the item `id` with its rank, rating distribution, neighbors and explanation."""
    dataset = context.dataset
    item = dataset.get_item(context.get_text("id"))
    state = context.profile_service.read_state()
    return context.render(
        "item.html",
        item=item,
        rank=dataset.read_item_rank(item.item_id),
        predicted=predict_level_probabilities(dataset, item),
        observed=dataset.read_level_fractions(item.item_id),
        levels=dataset.info.scale.tolist(),
        neighbors=find_similar_items(
            dataset, item, ListOptions(n=N_NEIGHBORS, adult=item.is_adult)
        ),
        explanation=RecommendationService.for_profile(state).explain_item(item, ListOptions()),
        state=state,
        profile_item=state.by_ref.get(f"id:{item.item_id}"),
    )
