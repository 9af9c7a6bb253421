"""The site's routes and its ASGI application."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

import starwise
from starwise.core.home import Home
from starwise_app.web import catalog, comparisons, history, recommendations
from starwise_app.web.context import RequestContext, View, create_endpoint
from starwise_app.web.security import MIDDLEWARE

# By method. Each key is the route's name and its last path segment under /d/{dataset}/.
_DATASET_VIEWS: dict[str, dict[str, View]] = {
    "GET": {
        "search": catalog.show_search_results,
        "item": catalog.show_item,
        "for-you": recommendations.show_recommendations,
        "reason": recommendations.show_explanation,
        "taste": recommendations.show_preferences,
        "compare": comparisons.show_prompt,
        "tick": comparisons.show_item_selection,
        "history": history.show_history,
        "export": history.export_history,
    },
    "POST": {
        "answer": comparisons.submit_comparison,
        "undo": comparisons.undo_last_comparison,
        "import": history.upload_export,
        "settle": history.correct_match,
        "rate": history.rate_item,
        "mark": history.mark_items,
        "hide": history.hide_item,
        "forget": history.forget_item,
    },
}


def create_app(home: Home, links: dict[str, str]) -> Starlette:
    """Return the site for `home`. `links` maps a footer label, such as "MLflow", to its URL."""
    routes = [
        Route("/", create_endpoint(catalog.show_index), name="index"),
        Route("/health", lambda request: PlainTextResponse("ok")),
        Route(
            "/profile", create_endpoint(history.switch_profile), methods=["POST"], name="profile"
        ),
        Mount("/static", StaticFiles(directory=Path(__file__).parent / "static"), name="static"),
        Route("/d/{dataset}/", create_endpoint(catalog.show_rankings), name="rankings"),
        *(
            Route(f"/d/{{dataset}}/{name}", create_endpoint(view), methods=[method], name=name)
            for method, views in _DATASET_VIEWS.items()
            for name, view in views.items()
        ),
    ]
    app = Starlette(
        routes=routes,
        middleware=MIDDLEWARE,
        exception_handlers={404: _show_not_found, 405: _show_not_found},
    )
    app.state.results = starwise.open(home.root, keep_open=True)
    app.state.links = links
    return app


def _show_not_found(request: Request, error: Exception) -> Response:
    context = RequestContext(request, request.query_params)
    return context.render("error.html", 404, message="There is no page at this address.")
