"""Views of pairwise comparison, and of the selection of items to compare."""

from starlette.responses import RedirectResponse, Response

from starwise.core.errors import InputError
from starwise.profiles.comparisons import (
    get_next_prompt,
    get_popular_items,
    record_comparison,
    undo_comparison,
)
from starwise.profiles.records import ComparisonOutcome
from starwise.profiles.search import search_items
from starwise_app.web.context import RequestContext

SELECTION_PAGE_SIZE = 48


def show_prompt(context: RequestContext) -> Response:
    """Show the next pair, or redirect to the item selection if too few items are known."""
    prompt = get_next_prompt(
        context.profile_service,
        context.get_text("method") == "published",
        context.get_text("goal") == "ranking",
    )
    if prompt.n_known < 2 and prompt.last is None:
        return RedirectResponse(context.build_url("tick"), 303)
    return context.render("compare.html", prompt=prompt)


def submit_comparison(context: RequestContext) -> Response:
    """Store the outcome `verdict` for the references `left` and `right`."""
    if context.get_text("verdict") not in list(ComparisonOutcome):
        raise InputError("Answer with the left title, the right one, or a tie.")
    outcome = ComparisonOutcome(context.get_text("verdict"))
    record_comparison(
        context.profile_service, context.get_text("left"), context.get_text("right"), outcome
    )
    return context.redirect_back(context.build_url("compare"))


def undo_last_comparison(context: RequestContext) -> Response:
    """Delete the comparison whose id is `answer`: the last one that the page showed."""
    undo_comparison(context.profile_service, context.get_integer("answer") or 0)
    return context.redirect_back(context.build_url("compare"))


def show_item_selection(context: RequestContext) -> Response:
    """Offer the matches of `q`, or else the popular items that follow the id `after`."""
    state, query = context.profile_service.read_state(), context.get_text("q").strip()
    if query:
        items = search_items(context.dataset.search_index, query, SELECTION_PAGE_SIZE)
    else:
        after = (
            context.dataset.get_item(context.get_text("after"))
            if context.get_text("after")
            else None
        )
        items = get_popular_items(state, SELECTION_PAGE_SIZE, after)
    known_refs = {profile_item.ref for profile_item in state.get_comparable_items()}
    return context.render("select_items.html", items=items, known_refs=known_refs)
