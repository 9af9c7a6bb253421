"""Views that upload, correct and download a profile's history."""

import io

from starlette.datastructures import UploadFile
from starlette.responses import Response

from starwise.core.errors import InputError
from starwise.core.text import write_csv
from starwise.profiles.import_service import import_history, select_dataset
from starwise.profiles.importers.reader import read_export
from starwise.profiles.records import InteractionStatus, UserScale
from starwise.profiles.store import Profile
from starwise_app.web.context import PROFILE_COOKIE, RequestContext

PAGE_SIZE = 100
MAX_AMBIGUOUS_MATCHES = 10
_COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600


def show_history(context: RequestContext, error: InputError | None = None) -> Response:
    """Show the upload form with its `error`, the ambiguous matches and one page of `shelf`."""
    state = context.profile_service.read_state()
    items = state.profile_items
    unrated = [item for item in items if item.rating is None]
    # The keys are the values of the `shelf` query parameter, so their spelling is public.
    shelves = {
        "All": items,
        "Rated": [item for item in items if item.rating is not None],
        "Seen": [item for item in unrated if item.status is InteractionStatus.seen],
        "Watchlist": [item for item in items if item.status is InteractionStatus.watchlist],
        "Outside the catalogue": [item for item in items if item.catalog_item is None],
        "Hidden": [item for item in items if item.is_hidden],
    }
    shelf = context.get_text("shelf") if context.get_text("shelf") in shelves else "All"
    offset = (context.page_number - 1) * PAGE_SIZE
    ambiguous_matches = state.get_ambiguous_matches()
    return context.render(
        "history.html",
        400 if error else 200,
        error_lines=[str(error), *getattr(error, "__notes__", [])] if error else [],
        shelves={name: len(profile_items) for name, profile_items in shelves.items()},
        shelf=shelf,
        profile_items=shelves[shelf][offset : offset + PAGE_SIZE],
        has_more=offset + PAGE_SIZE < len(shelves[shelf]),
        ambiguous_matches=ambiguous_matches[:MAX_AMBIGUOUS_MATCHES],
        n_ambiguous=len(ambiguous_matches),
    )


def upload_export(context: RequestContext) -> Response:
    """Import the uploaded `file` into the dataset that fits it best."""
    file, scale = context.fields.get("file"), context.get_text("scale").strip()
    encoding = context.get_text("encoding").strip()
    try:
        if not isinstance(file, UploadFile) or not file.filename:
            raise InputError("Choose a file first.")
        export = read_export(
            file.file.read(), file.filename, UserScale.parse(scale) if scale else None, encoding
        )
        dataset = select_dataset(context.results.get_datasets(), export, context.dataset)
        report = import_history(dataset, context.profile, export)
    except InputError as error:
        return show_history(context, error)
    return context.render("imported.html", report=report)


def correct_match(context: RequestContext) -> Response:
    """Match `row` to `item`, or reject its candidates if `item` is empty."""
    query = context.get_text("item")
    context.profile_service.correct_match(
        context.get_text("row"), context.dataset.find_item(query) if query else None
    )
    return context.redirect_back(context.build_url("history"))


def rate_item(context: RequestContext) -> Response:
    """Store `rating` for `ref`. An empty `rating` clears it."""
    context.profile_service.rate_item(context.get_text("ref"), context.get_number("rating"))
    return context.redirect_back(context.build_url("history"))


def mark_items(context: RequestContext) -> Response:
    """Mark each `ref` as seen, or put it on the watchlist."""
    is_watchlist = context.get_text("status") == InteractionStatus.watchlist
    status = InteractionStatus.watchlist if is_watchlist else InteractionStatus.seen
    refs = [ref for ref in context.fields.getlist("ref") if isinstance(ref, str)]
    context.profile_service.mark_items(refs, status)
    return context.redirect_back(context.build_url("history"))


def hide_item(context: RequestContext) -> Response:
    """Hide `ref` from lists, or show it again with `undo`."""
    context.profile_service.hide_item(context.get_text("ref"), not context.get_text("undo"))
    return context.redirect_back(context.build_url("history"))


def forget_item(context: RequestContext) -> Response:
    """Delete `ref` from the profile."""
    context.profile_service.forget_item(context.get_text("ref"))
    return context.redirect_back(context.build_url("history"))


def export_history(context: RequestContext) -> Response:
    """Return the history as a CSV attachment."""
    rows = context.results.export_profile(context.profile, context.dataset.name)["history"]
    table = io.StringIO()
    write_csv(rows, table, list(rows[0]) if rows else ["title", "rating"])
    # The byte-order mark makes Excel read the file as UTF-8.
    return Response(
        table.getvalue().encode("utf-8-sig"),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="starwise-history.csv"'},
    )


def switch_profile(context: RequestContext) -> Response:
    """Store the profile `name` in a cookie."""
    profile = Profile.from_name(context.results.home, context.get_text("name").strip())
    response = context.redirect_back(context.request.app.url_path_for("index"))
    response.set_cookie(
        PROFILE_COOKIE, profile.name, _COOKIE_MAX_AGE_SECONDS, httponly=True, samesite="lax"
    )
    return response
