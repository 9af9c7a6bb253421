"""Commands for pairwise comparison, and for what the model has learned from a profile."""

import sys
from collections.abc import Collection
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from starwise.core.errors import InputError
from starwise_app.cli.arguments import (
    DEFAULT_PROFILE,
    DatasetName,
    ProfileName,
    format_profile_option,
)
from starwise_app.cli.lists import Method, MethodOption
from starwise_app.cli.output import OutputFormat, OutputOption, print_message, print_rows
from starwise_app.cli.session import open_profile_service

if TYPE_CHECKING:
    from starwise.profiles.comparisons import ComparisonPrompt
    from starwise.profiles.search_index import Item
    from starwise.profiles.service import ProfileService

app = typer.Typer()
PANEL = "My history"

_OUTCOMES = {"1": "left", "2": "right", "t": "tie", "a": "unknown-left", "b": "unknown-right"}
_ARROWS = {"\x1b[D": "1", "\x1b[C": "2", "\x1b[B": "t", "\xe0K": "1", "\xe0M": "2", "\xe0P": "t"}
_KEY_HELP = (
    "1 or ← the first    2 or → the second    t tie    u undo    q quit",
    "a, b don't know the first, the second    m tick more titles",
)
_SELECTION_PAGE_SIZE = 20


class Goal(StrEnum):
    recommendations = "recommendations"
    ranking = "ranking"


@app.command("compare", rich_help_panel=PANEL)
def collect_comparisons(
    dataset: DatasetName,
    goal: Annotated[
        Goal, typer.Option(help="Ask what best improves my recommendations, or my own ranking.")
    ] = Goal.recommendations,
    method: MethodOption = Method.bayesian,
    profile: ProfileName = DEFAULT_PROFILE,
) -> None:
    """Say which of two titles I liked more. Each answer is saved at once; quit at any time."""
    from starwise.profiles.comparisons import get_next_prompt, record_comparison, undo_comparison
    from starwise.profiles.records import ComparisonOutcome

    service = open_profile_service(dataset, profile, create=True)
    if len(service.read_state().get_comparable_items()) < 2 and not _select_known_items(service):
        return
    for line in _KEY_HELP:
        print_message(line)
    while True:
        prompt = get_next_prompt(service, method is Method.published, goal is Goal.ranking)
        _print_prompt(prompt)
        key = read_key({"u", "m", *(_OUTCOMES if prompt.pair else ())})
        if key == "q" or (key == "m" and not _select_known_items(service)):
            break
        if key == "u" and prompt.last:
            undo_comparison(service, prompt.last.record.comparison_id)
            print_message("Undone.")
        elif key in _OUTCOMES and prompt.pair:
            left, right = prompt.pair
            record_comparison(service, left.ref, right.ref, ComparisonOutcome(_OUTCOMES[key]))
            print_message(f"Saved: {_OUTCOMES[key]}.")
    suffix = format_profile_option(profile)
    print_message(f"Answers saved: {prompt.n_answers}. Next: starwise recommend {dataset}{suffix}")


def read_key(allowed_keys: Collection[str]) -> str:
    """Return one of `allowed_keys`, or "q": a key press on a TTY, or else a line of stdin."""
    while True:
        try:
            user_input = typer.getchar() if sys.stdin.isatty() else input().strip()
        except EOFError, KeyboardInterrupt:
            return "q"
        key = _ARROWS.get(user_input, user_input.lower())
        if key in allowed_keys or key == "q":
            return key


def _print_prompt(prompt: ComparisonPrompt) -> None:
    print_message("")
    if prompt.pair is None:
        print_message(prompt.message)
        return
    print_message(f"{prompt.n_answers + 1}. Which did you like more?")
    for number, profile_item in enumerate(prompt.pair, start=1):
        print_message(f"  {number}  {profile_item.descriptor.label}")
    print_message(prompt.message)


def _select_known_items(service: ProfileService) -> bool:
    """Mark the items that the user selects as seen. Return False if the user quits."""
    from starwise.profiles.comparisons import get_popular_items
    from starwise.profiles.records import InteractionStatus

    last: Item | None = None
    while items := get_popular_items(service.read_state(), _SELECTION_PAGE_SIZE, last):
        for number, item in enumerate(items, start=1):
            print_message(f"  {number:2}  {item.label}")
        print_message(
            "Type the numbers of those you know, or a title. Enter shows more; c starts comparing."
        )
        user_input = (sys.stdin.readline() or "q").strip()
        if user_input.lower() in ("c", "q"):
            return user_input.lower() == "c"
        refs_by_number = {str(number): f"id:{item.item_id}" for number, item in enumerate(items, 1)}
        selection = set(user_input.replace(",", " ").split())
        try:
            if selection <= refs_by_number.keys():
                service.mark_items(
                    [refs_by_number[number] for number in sorted(selection)], InteractionStatus.seen
                )
                last = items[-1]
            else:
                ref, label = service.resolve_title(user_input)
                service.mark_items([ref], InteractionStatus.seen)
                print_message(f"Ticked {label}.")
        except InputError as error:
            print_message(str(error))
        n_known = len(service.read_state().get_comparable_items())
        print_message(f"Titles that you know: {n_known}. Ten make a good start.")
    return True


@app.command("ranking", rich_help_panel=PANEL)
def print_profile_ranking(
    dataset: DatasetName,
    method: MethodOption = Method.bayesian,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Order everything that I have rated or compared, inside the catalog or not."""
    from starwise.profiles.comparisons import rank_profile_items

    rows = rank_profile_items(
        open_profile_service(dataset, profile).read_state(), method is Method.published
    )
    print_rows(rows, output, ["rank", "title", "year", "rating", "n_answers", "score", "score_sd"])


@app.command("taste", rich_help_panel=PANEL)
def print_preferences(
    dataset: DatasetName,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Name what I like more, and less, than the crowd does."""
    from starwise.profiles.service import get_short_history_warning

    state = open_profile_service(dataset, profile).read_state()
    description = state.dataset.recommender.describe(state.user_posterior)
    print_message(get_short_history_warning(state.n_usable) or description.summary)
    print_rows(
        [asdict(preference) for preference in (*description.likes, *description.dislikes)], output
    )


@app.command("check", rich_help_panel=PANEL)
def print_cross_validation(
    dataset: DatasetName,
    profile: ProfileName = DEFAULT_PROFILE,
    output: OutputOption = OutputFormat.table,
) -> None:
    """Hide some of my ratings, and see whether my taste or the crowd predicts them better."""
    from starwise.profiles.cross_validation import cross_validate_history

    state = open_profile_service(dataset, profile).read_state()
    result = cross_validate_history(state.dataset.recommender, state.history)
    print_message(result.summary)
    print_rows([asdict(score) for score in result.scores], output)
