"""The hierarchical multivariate normal prior of per-user or per-item vectors."""

import numpy as np
from scipy import special

from starwise.core.arrays import Floats
from starwise.ordinal.priors import (
    EXTRA_DF,
    MIN_STYLE_SCALE,
    SHRINKAGE_RATE,
    SHRINKAGE_SHAPE,
    STYLE_SCALE_PRIOR,
    get_user_parameter_scales,
)


def draw_normal(precision: Floats, information: Floats, rng: np.random.Generator) -> Floats:
    """Draw from the normal with `precision` and mean `solve(precision, information)`."""
    noise = np.linalg.cholesky(precision) @ rng.standard_normal(len(information))
    return np.linalg.solve(precision, information + noise)


class NormalPopulation:
    """`vector ~ normal(features @ coefficients, covariance)`, with conjugate priors on both.

    Args:
        features: Shape (n, n_features): orthogonal columns with mean 0 and mean square 1.
        scales: The diagonal of the inverse-Wishart scale matrix, shape (size,).
        variances: The diagonal of the initial covariance, shape (size,).
    """

    def __init__(self, features: Floats, scales: Floats, variances: Floats) -> None:
        self.features = features
        self._scale = np.diag(scales)
        self.coefficients = np.zeros((features.shape[1], len(scales)))
        self._shrinkage = np.full(features.shape[1], 10.0)
        self.means: Floats = np.zeros((len(features), len(scales)), np.float32)
        self.covariance: Floats = np.diag(variances)
        self.precision: Floats = np.diag(1 / variances)

    @property
    def degrees_of_freedom(self) -> int:
        """Those of the covariance's conditional, given the vectors and the coefficients."""
        return len(self._scale) + EXTRA_DF + len(self.features) + len(self.coefficients)

    def compute_prior_scatter(self) -> Floats:
        """Return the inverse-Wishart scale matrix plus the coefficients' scatter."""
        return np.asarray(self._scale + (self.coefficients.T * self._shrinkage) @ self.coefficients)

    def compute_marginal_covariance(self) -> Floats:
        """Return the covariance of a cold-start vector, whose features are unknown."""
        return np.asarray(self.covariance + self.coefficients.T @ self.coefficients)

    def update(self, vectors: Floats, rng: np.random.Generator) -> None:
        """Redraw the covariance, coefficients and shrinkage given `vectors`, shape (n, size)."""
        deviations = vectors - self.means
        self._draw_covariance(self.compute_prior_scatter() + deviations.T @ deviations, rng)
        if not len(self.coefficients):
            return
        counts = (len(vectors) + self._shrinkage)[:, None]
        noise = rng.standard_normal(self.coefficients.shape) @ np.linalg.cholesky(self.covariance).T
        totals = self.features.T @ vectors.astype(np.float32, copy=False)
        self.coefficients = totals / counts + noise / np.sqrt(counts)
        self.means = self.features @ self.coefficients.astype(np.float32)
        squared_norms = ((self.coefficients @ self.precision) * self.coefficients).sum(axis=1)
        shape = SHRINKAGE_SHAPE + len(self._scale) / 2
        self._shrinkage = rng.gamma(shape, 1 / (SHRINKAGE_RATE + squared_norms / 2))

    def rescale(self, dimensions: list[int] | slice, scale_factor: float) -> None:
        """Adjust the state to a multiplication of every vector's `dimensions` by `scale_factor`."""
        multipliers = np.ones(len(self._scale))
        multipliers[dimensions] = scale_factor
        self.coefficients *= multipliers
        self.means *= multipliers.astype(np.float32)
        self.covariance = self.covariance * np.outer(multipliers, multipliers)
        self.precision = self.precision / np.outer(multipliers, multipliers)

    def get_rescaling_terms(self, dimensions: list[int] | slice) -> tuple[float, float]:
        """Return (a, b): rescaling by exp(x) adds `b x - a exp(-2x) / 2` to the log prior."""
        terms = (self._scale * self.precision).diagonal()[dimensions]
        return terms.sum(), -len(terms) * (len(self._scale) + EXTRA_DF)

    def _draw_covariance(self, scatter: Floats, rng: np.random.Generator) -> None:
        """Use the Bartlett decomposition: SciPy's inverse Wishart costs a small sweep's time."""
        size = len(scatter)
        bartlett = np.tril(rng.standard_normal((size, size)), -1)
        bartlett[np.diag_indices(size)] = np.sqrt(
            rng.chisquare(self.degrees_of_freedom - np.arange(size))
        )
        precision_factor = np.linalg.solve(np.linalg.cholesky(scatter).T, bartlett)
        self.precision = precision_factor @ precision_factor.T
        self.covariance = np.linalg.inv(self.precision)


class UserPopulation(NormalPopulation):
    """The prior of the user parameters. All but the effect share a learned `style_scale`."""

    def __init__(self, features: Floats, variances: Floats) -> None:
        size = len(variances)
        super().__init__(features, get_user_parameter_scales(size), variances)
        self.style_scale = float(self._scale[1, 1])
        # The shape of the style scale's gamma conditional.
        self.scale_shape = STYLE_SCALE_PRIOR[0] + (size - 1) * (size + EXTRA_DF) / 2

    def set_style_scale(self, style_scale: float) -> None:
        """Set the inverse-Wishart scale of every dimension but the effect."""
        self.style_scale = style_scale
        self._scale = np.diag(get_user_parameter_scales(len(self._scale), style_scale))

    def update(self, vectors: Floats, rng: np.random.Generator) -> None:
        """Also redraw `style_scale` from its truncated gamma conditional."""
        super().update(vectors, rng)
        shape, rate = self.scale_shape, STYLE_SCALE_PRIOR[1] + self.precision[1:, 1:].trace() / 2
        tail_probability = special.gammaincc(shape, rate * MIN_STYLE_SCALE) * (1 - rng.random())
        drawn = special.gammainccinv(shape, tail_probability) / rate if tail_probability else 0
        self.set_style_scale(max(drawn, MIN_STYLE_SCALE * (1 + 1e-9)))
