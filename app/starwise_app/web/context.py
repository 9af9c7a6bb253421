"""The request context that every view receives, and template rendering."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL, ImmutableMultiDict, QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.templating import Jinja2Templates

from starwise.core.errors import InputError, StarwiseError
from starwise.core.text import strip_control_characters
from starwise.io.numbers import parse_number
from starwise.io.series import split_series
from starwise.profiles.dataset import PublishedDataset
from starwise.profiles.service import ProfileService
from starwise.profiles.store import DEFAULT_PROFILE, Profile
from starwise.results import Results

PROFILE_COOKIE = "starwise_profile"
MAX_PAGE_NUMBER = 1_000_000

_templates = Jinja2Templates(
    env=Environment(
        loader=PackageLoader("starwise_app.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: strip_control_characters(value) if type(value) is str else value,
    )
)
_templates.env.filters.update(
    name=lambda title: split_series(title)[0],
    series=lambda title: split_series(title)[1],
    count=lambda value: f"{value:,}",
    percent=lambda value: f"{value:.0%}",
    number=lambda value, spec="g": format(value, spec),
)


@dataclass(frozen=True)
class RequestContext:
    """One request, with its dataset, profile and form or query fields."""

    request: Request
    fields: ImmutableMultiDict[str, Any]  # the form of a POST, the query of a GET

    @property
    def results(self) -> Results:
        results: Results = self.request.app.state.results
        return results

    @cached_property
    def dataset(self) -> PublishedDataset:
        return self.results.get_dataset(self.request.path_params["dataset"])

    @cached_property
    def profile(self) -> Profile:
        """The profile that the cookie names, or else the default one."""
        try:
            return Profile.from_name(self.results.home, self.request.cookies[PROFILE_COOKIE])
        except KeyError, InputError:
            return Profile.from_name(self.results.home, DEFAULT_PROFILE)

    @property
    def profile_service(self) -> ProfileService:
        return ProfileService(self.dataset, self.profile)

    def get_text(self, name: str) -> str:
        """Return the field `name`, or an empty string if it is missing or a file."""
        value = self.fields.get(name, "")
        return value if isinstance(value, str) else ""

    def get_number(self, name: str) -> float | None:
        """Return the field `name`, or None if it is blank. Other text raises `InputError`."""
        number = parse_number(self.get_text(name))
        if number is None and self.get_text(name).strip():
            raise InputError(
                f'"{self.get_text(name)[:40]}" is not a number; correct it and try again.'
            )
        return number

    def get_integer(self, name: str) -> int | None:
        """Return `get_number(name)`, truncated and clipped to fit a 64-bit integer."""
        number = self.get_number(name)
        return None if number is None else int(max(-(2**62), min(number, 2**62)))

    @property
    def page_number(self) -> int:
        return min(max(self.get_integer("page") or 1, 1), MAX_PAGE_NUMBER)

    def build_url(self, route_name: str, dataset: str | None = None, /, **query: Any) -> str:
        """Return the relative URL of a route in `dataset`, without the empty `query` values."""
        name = quote(dataset or self.dataset.name, safe="")
        url = URL(self.request.app.url_path_for(route_name, dataset=name))
        parameters = {key: value for key, value in query.items() if value not in (None, "")}
        return str(url.replace(query=str(QueryParams(parameters))))

    @property
    def current_url(self) -> str:
        """This page's URL, for a form's `next` field."""
        return self.build_url(self.request.scope["route"].name, **self.request.query_params)

    def redirect_back(self, default: str) -> RedirectResponse:
        """Redirect to the form's `next` field if that is a dataset page, or else to `default`."""
        target = self.get_text("next")
        return RedirectResponse(target if target.startswith("/d/") else default, 303)

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        """Render `template` with `values` and the variables of `base.html`."""
        try:
            datasets = self.results.get_datasets()
        except StarwiseError:
            datasets = []
        dataset_name = self.request.path_params.get("dataset")
        profiles = [self.profile, *Profile.find_all(self.results.home)]
        values.update(
            context=self,
            url=self.build_url,
            datasets=datasets,
            dataset=next((dataset for dataset in datasets if dataset.name == dataset_name), None),
            profiles=sorted({profile.name for profile in profiles}),
            links=self.request.app.state.links,
        )
        return _templates.TemplateResponse(self.request, template, values, status)


View = Callable[[RequestContext], Response]


def create_endpoint(view: View) -> Callable[[Request], Awaitable[Response]]:
    """Return an endpoint that runs `view` in a thread and renders a `StarwiseError` as a page."""

    def run_view(context: RequestContext) -> Response:
        try:
            return view(context)
        except StarwiseError as error:
            status = 400 if isinstance(error, InputError) else 503
            return context.render("error.html", status, message=str(error))

    async def handle_request(request: Request) -> Response:
        if request.method != "POST":
            return await run_in_threadpool(run_view, RequestContext(request, request.query_params))
        async with request.form(max_files=1) as form:
            return await run_in_threadpool(run_view, RequestContext(request, form))

    return handle_request
