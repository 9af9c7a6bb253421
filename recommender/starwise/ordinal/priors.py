"""The likelihood and priors of each structure, which both engines share.

A rating is at level k when `latent + noise * error` lies between cutpoints k - 1 and k. The error
is standard normal (probit) or standard logistic (logit).

pooled
    latent = 0, noise = 1. The cutpoints are ordered, each normal(0, CUTPOINT_SD). This is the
    induced Dirichlet prior: it is flat on the level proportions of a normal(0, CUTPOINT_SD) latent.

hierarchical
    latent = item effect + user effect. The effects are normal(0, item_sd) and normal(0, user_sd);
    both sds are half-normal(0, EFFECT_SD).

response-style
    Each user has K parameters, multivariate normal(0, covariance): the effect, a log spread, and
    the log scale factor of each of the K - 2 gaps between cutpoints (see `compute_user_cutpoints`).
    The covariance is inverse-Wishart(K + 2, diag(`get_user_parameter_scales`)), which replaces the
    prior on user_sd; its style scale is gamma(STYLE_SCALE_PRIOR), above MIN_STYLE_SCALE.
    Each item has a precision, gamma(shape, rate = shape) with shape = `compute_precision_shape`(sd)
    and sd half-normal(0, SPREAD_SD). noise = exp(user log spread) / sqrt(item precision).

factor
    Adds user factors . item factors to the latent. Implicit feedback is evidence of preference, so
    item effects, user parameters and both sets of factors have a prior mean `features @ weights`
    (see `implicit_features.py`). The item effects' weights are normal(0, FEATURE_SD). In the other
    blocks a feature's weights are normal(0, the block's covariance / shrinkage), and each
    feature's shrinkage is gamma(SHRINKAGE_SHAPE, SHRINKAGE_RATE).
    The factors' covariances are inverse-Wishart(F + 2, scale * I), with USER_FACTOR_SCALE and
    ITEM_FACTOR_SCALE.
"""

from dataclasses import dataclass

import numpy as np

from starwise.core.arrays import Floats, Ints
from starwise.ordinal import structures

STRUCTURE_NAMES = tuple(structures.STRUCTURES)
LINKS = ("probit", "logit")

CUTPOINT_SD = 2.5
EFFECT_SD = 1.0
SPREAD_SD = 0.25
FEATURE_SD = 0.25
EXTRA_DF = 2  # an inverse-Wishart in D dimensions has D + 2 degrees of freedom
STYLE_SCALE_PRIOR = (1.5, 4.0)  # gamma shape and rate
MIN_STYLE_SCALE = 0.01  # a smaller scale changes no prediction, and causes a funnel
USER_FACTOR_SCALE = 1.0
ITEM_FACTOR_SCALE = 0.001
SHRINKAGE_SHAPE = 1.0
SHRINKAGE_RATE = 0.001


@dataclass(frozen=True)
class ModelSpecification:
    """The model to fit: a structure's name, a link and the maximum number of factors."""

    structure: str = structures.HIERARCHICAL.name
    link: str = "probit"
    n_factors: int = 16

    @property
    def definition(self) -> structures.Structure:
        return structures.STRUCTURES[self.structure]

    @property
    def has_effects(self) -> bool:
        return self.definition.has_effects

    @property
    def has_styles(self) -> bool:
        return self.definition.has_styles

    @property
    def has_factors(self) -> bool:
        return self.definition.has_factors


def get_user_parameter_scales(n_levels: int, style_scale: float = 0.1) -> Floats:
    """Return the diagonal of the user covariance's inverse-Wishart scale, of length `n_levels`.

    `style_scale` is learned, so that response styles shrink to zero unless the data support them.
    """
    return np.array([0.25] + [style_scale] * (n_levels - 1))


def compute_precision_shape(item_spread_sd: float) -> float:
    """Return the gamma shape under which log spreads have an sd of about `item_spread_sd`."""
    return 1 + 0.25 / item_spread_sd**2


def find_center_cutpoint(level_counts: Ints) -> int:
    """Return the index of the cutpoint that splits `level_counts` most nearly in half."""
    return int(np.abs(2 * np.cumsum(level_counts)[:-1] - level_counts.sum()).argmin())


def compute_gap_offsets(level_counts: Ints) -> Floats:
    """Return the (K - 1) x (K - 2) matrix that maps gaps to offsets from the center cutpoint.

    Scaling a gap moves only the cutpoints beyond it, so a level that a user never reaches does not
    affect the others.
    """
    from_first = np.tri(len(level_counts) - 1, len(level_counts) - 2, -1)
    return np.asarray(from_first - from_first[find_center_cutpoint(level_counts)])


def compute_user_cutpoints(cutpoints: Floats, log_gap_scales: Floats, offsets: Floats) -> Floats:
    """Return users x (K - 1) cutpoints: `cutpoints` with each gap scaled about the center.

    Args:
        cutpoints: The population's K - 1 cutpoints.
        log_gap_scales: Users x (K - 2) logs of the factor that scales each gap.
        offsets: The matrix of `compute_gap_offsets`.
    """
    return np.asarray(cutpoints + (np.diff(cutpoints) * np.expm1(log_gap_scales)) @ offsets.T)
