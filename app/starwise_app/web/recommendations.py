"""Views of recommendations, their explanations and the profile's preferences."""

from starlette.responses import Response

from starwise.core.errors import InputError
from starwise.profiles.comparisons import rank_profile_items
from starwise.profiles.cross_validation import cross_validate_history
from starwise.profiles.recommendation_service import ListOptions, RecommendationService
from starwise.profiles.service import get_short_history_warning
from starwise_app.web.context import RequestContext

LIST_LENGTH = 20
RANKING_LENGTH = 25


def show_recommendations(context: RequestContext) -> Response:
    """Show the profile's list, with the options in the query."""
    state = context.profile_service.read_state()
    try:
        recommendations, error_message = (
            RecommendationService.for_profile(state).recommend(_parse_list_options(context)),
            None,
        )
    except InputError as error:
        recommendations, error_message = [], str(error)
    return context.render(
        "recommendations.html",
        400 if error_message else 200,
        recommendations=recommendations,
        error_message=error_message,
        state=state,
        warning=get_short_history_warning(state.n_usable),
    )


def show_explanation(context: RequestContext) -> Response:
    """Return the HTML fragment that explains the item `id`, to insert under a recommendation."""
    item = context.dataset.get_item(context.get_text("id"))
    explanation = RecommendationService.for_profile(
        context.profile_service.read_state()
    ).explain_item(item, _parse_list_options(context))
    return context.render("explanation.html", explanation=explanation)


def show_preferences(context: RequestContext) -> Response:
    """Show the preferences, their cross-validation and the ranking of the profile's items."""
    state = context.profile_service.read_state()
    recommender = context.dataset.recommender
    try:
        validation, validation_error = cross_validate_history(recommender, state.history), None
    except InputError as error:
        validation, validation_error = None, str(error)
    ranking = rank_profile_items(state)
    return context.render(
        "taste.html",
        description=recommender.describe(state.user_posterior),
        ranking=ranking if context.get_text("all") else ranking[:RANKING_LENGTH],
        n_ranked=len(ranking),
        validation=validation,
        validation_error=validation_error,
        warning=get_short_history_warning(state.n_usable),
    )


def _parse_list_options(context: RequestContext) -> ListOptions:
    return ListOptions(
        n=LIST_LENGTH,
        by="rating" if context.get_text("by") == "rating" else "chance",
        lesser_known=context.get_number("lesser_known") or 0.0,
        genres=[context.get_text("genre")] if context.get_text("genre") else [],
        year_from=context.get_integer("since"),
        year_to=context.get_integer("until"),
        adult=bool(context.get_text("adult")),
        watchlist=bool(context.get_text("watchlist")),
    )
