"""The `[ranking]` section of starwise.toml."""

from typing import Literal

from starwise.core.settings import define_setting, settings_section


@settings_section
class RankingSettings:
    structure: Literal["auto", "hierarchical", "response-style", "factor"] = define_setting(
        "auto", 'or "hierarchical", "response-style" or "factor", to fix it'
    )
    engine: Literal["gibbs", "stan"] = define_setting("gibbs", 'or "stan"')
    link: Literal["probit", "logit"] = define_setting("probit", 'or "logit"')
    n_factors: int = define_setting(16, "the maximum for the factor structure", ge=1)
    chains: int = define_setting(4, "MCMC chains of the final fit", ge=1)
    draws: int | None = define_setting(None, "its draws per chain; unset, the engine's", ge=8)
    max_draws: int | None = define_setting(None, "their upper limit; unset, the engine's", ge=8)
    compare: bool = define_setting(True, "whether to compare the models on held-out ratings")
    comparison_ratings: int = define_setting(1_000_000, "its sample, taken by user", ge=1000)
    comparison_draws: int = define_setting(100, "its draws per chain", ge=8)
    stan_ratings: int = define_setting(2_000, "size of the engine check; 0 never starts Stan", ge=0)
    taste_model: bool = define_setting(True, "whether to fit the factor model for recommendations")
    taste_draws: int | None = define_setting(None, "its draws; unset, by the rating count", ge=8)
