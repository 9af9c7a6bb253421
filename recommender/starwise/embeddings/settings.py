"""The `[embedding]` section of starwise.toml."""

from typing import Annotated

from pydantic import Field

from starwise.core.errors import InputError
from starwise.core.serialization import stored
from starwise.core.settings import define_setting, settings_section

PENALTY_NAMES = (
    "user_bias_penalty",
    "item_bias_penalty",
    "user_factor_penalty",
    "item_factor_penalty",
)
_Penalty = Annotated[float, Field(ge=0, description="L2 penalty")]


@settings_section
class FactorizationSettings:
    """The defaults differ from the article's, whose one epoch learns no factors on small data."""

    factors: Annotated[int, Field(ge=1, description="vector size")] = stored("factors", default=16)
    epochs: Annotated[int, Field(ge=1, description="SGD epochs")] = stored("epochs", default=25)
    learning_rate: Annotated[float, Field(gt=0, description="SGD step size")] = stored(
        "learning_rate", default=0.006
    )
    user_bias_penalty: _Penalty = stored("user_bias_penalty", default=0.05)
    item_bias_penalty: _Penalty = stored("item_bias_penalty", default=0.05)
    user_factor_penalty: _Penalty = stored("user_factor_penalty", default=0.1)
    item_factor_penalty: _Penalty = stored("item_factor_penalty", default=0.1)


REFERENCE_FACTORIZATION = FactorizationSettings(
    factors=16,
    epochs=1,
    learning_rate=2e-3,
    user_bias_penalty=2e-4,
    item_bias_penalty=1e-5,
    user_factor_penalty=0.5,
    item_factor_penalty=1e-2,
)


@settings_section
class EmbeddingSettings:
    """Embedding sizes and thresholds. An out-of-range value raises `InputError`."""

    film_dimensions: int = define_setting(159, "size of the reference film embedding", ge=1)
    film_min_ratings: int = define_setting(100, "its popularity filter", ge=0)
    book_dimensions: int = define_setting(387, "size of the reference book embedding", ge=1)
    book_min_second_shelf: int = define_setting(100, "its popularity filter", ge=0)
    # The covariance is dense, and its eigendecomposition is cubic in `max_tags`.
    max_tags: int = define_setting(4000, "the most used shelves or user tags", ge=1, le=10_000)
    factorisation: FactorizationSettings = FactorizationSettings()

    # The article does not specify the settings below.
    lsi_dimensions: int = define_setting(100, "LSI topics for the shelves' similarity", ge=1)
    min_fitted_items: int = define_setting(1000, "minimum items to fit components on", ge=1)
    max_fitted_items: int = define_setting(30_000, "maximum items to fit components on", ge=1)
    items_per_dimension: int = define_setting(5, "caps the dimensions on small data", ge=1)
    search_trials: int = define_setting(20, "trials of the hyperparameter search", ge=0)
    search_ratings: int = define_setting(5_000_000, "its sample, taken by user", ge=1)
    prior_penalty: float = define_setting(1.0, "ridge penalty of each user's fit", gt=0)
    prior_min_users: int = define_setting(100, "with fewer users, prior_dimensions applies", ge=1)
    prior_dimensions: int = define_setting(32, "size of a prior over tags", ge=1)
    content_dimensions: int = define_setting(64, "size of the content embedding", ge=1)

    def __post_init__(self) -> None:
        if self.min_fitted_items > self.max_fitted_items:
            raise InputError(
                f"min_fitted_items ({self.min_fitted_items}) must not exceed "
                f"max_fitted_items ({self.max_fitted_items})."
            )
