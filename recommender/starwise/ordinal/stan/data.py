"""The data of the Stan programs: ratings, priors and approximations that shorten warm-up."""

from typing import Any

import numpy as np
from scipy import stats

from starwise.core.arrays import Floats, Ints
from starwise.data.ratings import Ratings
from starwise.ordinal import priors
from starwise.ordinal.implicit_features import compute_implicit_features

StanData = dict[str, Any]

# Typical of real ratings. They affect the parameterization, never the posterior.
TYPICAL_ITEM_SD, TYPICAL_USER_SD = 0.35, 0.55
_INFORMATION = {"probit": 0.8, "logit": 0.3}  # Fisher information of a rating in its latent


def build_ratings_data(ratings: Ratings) -> StanData:
    """Return the variables of `stan/blocks/ratings.stan`."""
    ordered = ratings.subset(np.lexsort((ratings.users, ratings.levels)))
    return {
        "N": len(ratings),
        "K": ratings.n_levels,
        "n_users": ratings.n_users,
        "n_items": ratings.n_items,
        "user": ordered.users + 1,
        "item": ordered.items + 1,
        "level": ordered.levels + 1,
        "level_start": np.searchsorted(ordered.levels, np.arange(ratings.n_levels + 1)) + 1,
    }


def build_ordinal_data(ratings: Ratings, specification: priors.ModelSpecification) -> StanData:
    """Return the data of the programs in `stan/ordinal/`. Each ignores what it does not read."""
    link = specification.link
    counts = np.bincount(ratings.levels, minlength=ratings.n_levels)
    marginal_sd = np.hypot(1, np.hypot(TYPICAL_ITEM_SD, TYPICAL_USER_SD))
    mean, cholesky = _approximate_cutpoints(
        counts, link, marginal_sd if specification.has_effects else 1.0
    )
    factors = _build_factor_data(ratings, specification) if specification.has_factors else {}
    return (
        factors
        | build_ratings_data(ratings)
        | {
            "link": priors.LINKS.index(link) + 1,
            "cutpoint_sd": priors.CUTPOINT_SD,
            "approximate_mean": mean,
            "approximate_cholesky": cholesky,
            "effect_sd": priors.EFFECT_SD,
            "item_centering": _compute_reliability(ratings.items, TYPICAL_ITEM_SD, link).mean(),
            "user_centering": _compute_reliability(ratings.users, TYPICAL_USER_SD, link).mean(),
            "spread_sd": priors.SPREAD_SD,
            "extra_df": priors.EXTRA_DF,
            "effect_scale": priors.get_user_parameter_scales(ratings.n_levels)[0],
            "style_scale_prior": priors.STYLE_SCALE_PRIOR,
            "min_style_scale": priors.MIN_STYLE_SCALE,
            "gap_offsets": priors.compute_gap_offsets(counts),
        }
    )


def _build_factor_data(ratings: Ratings, specification: priors.ModelSpecification) -> StanData:
    user_features, item_features, new_item_features = compute_implicit_features(ratings)
    return {
        "F": specification.n_factors,
        "n_user_features": user_features.shape[1],
        "n_item_features": item_features.shape[1],
        "user_features": user_features,
        "item_features": item_features,
        "new_item_features": new_item_features,
        "feature_sd": priors.FEATURE_SD,
        "user_factor_scale": priors.USER_FACTOR_SCALE,
        "item_factor_scale": priors.ITEM_FACTOR_SCALE,
        "shrinkage_shape": priors.SHRINKAGE_SHAPE,
        "shrinkage_rate": priors.SHRINKAGE_RATE,
    }


def _approximate_cutpoints(counts: Ints, link: str, marginal_sd: float) -> tuple[Floats, Floats]:
    """Return the delta-method mean and Cholesky factor of the first cutpoint and the log gaps."""
    distribution = stats.norm if link == "probit" else stats.logistic
    padded = counts + 1.0
    cumulative = np.cumsum(padded)[:-1] / padded.sum()
    cutpoints = distribution.ppf(cumulative)
    covariance = (
        np.minimum.outer(cumulative, cumulative) - np.outer(cumulative, cumulative)
    ) / padded.sum()
    differences = np.eye(len(cumulative)) - np.eye(len(cumulative), k=-1)
    jacobian = differences / distribution.pdf(cutpoints) / np.r_[1, np.diff(cutpoints)][:, None]
    mean = np.r_[marginal_sd * cutpoints[0], np.log(marginal_sd * np.diff(cutpoints))]
    return mean, np.linalg.cholesky(jacobian @ covariance @ jacobian.T)


def approximate_hierarchical_metric(ratings: Ratings, data: StanData, link: str) -> Floats:
    """Approximate the posterior variances of `hierarchical.stan`'s unconstrained parameters."""
    sds, effects = [], []
    for indexes, sd, centering in (
        (ratings.items, TYPICAL_ITEM_SD, data["item_centering"]),
        (ratings.users, TYPICAL_USER_SD, data["user_centering"]),
    ):
        reliability = _compute_reliability(indexes, sd, link)
        sds.append(1 / (1 + 2 * reliability @ reliability))
        effects.append((sd ** (2 * centering) * (1 - reliability))[1:])
    return np.concatenate([np.full(ratings.n_levels - 1, 2.0), sds, *effects])


def _compute_reliability(indexes: Ints, sd: float, link: str) -> Floats:
    """Return the fraction of each effect's prior variance that its ratings remove."""
    information = np.bincount(indexes) * _INFORMATION[link] * sd**2
    return np.asarray(information / (1 + information))
