"""The `[recommending]` section of starwise.toml."""

from typing import Annotated

from pydantic import AfterValidator

from starwise.core.settings import define_setting, settings_section
from starwise.taste.scorers import DEFAULT_SCORER, validate_scorer_name


@settings_section
class RecommendingSettings:
    scorer: Annotated[str, AfterValidator(validate_scorer_name)] = define_setting(
        DEFAULT_SCORER, "fills results.recommendations, and is saved and registered"
    )
    list_length: int = define_setting(10, "items per user in that table", ge=1, le=100)
    evaluation_users: int = define_setting(
        200, "held-out users, with at most 20% of the ratings", ge=10, le=10_000
    )
    evaluation_ratings: int = define_setting(
        1_000_000, "a larger dataset is sampled by user", ge=1_000, le=100_000_000
    )
    evaluation_draws: int = define_setting(
        50, "of the evaluation's fit, after as many warm-up draws", ge=8, le=10_000
    )
