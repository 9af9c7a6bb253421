import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from starwise.core.home import get_bundled_directory
from starwise.ordinal import priors
from starwise.ordinal.families import LOG_LIKELIHOODS, Family
from starwise.ordinal.simulate import level_probabilities
from starwise.ordinal.stan import programs, toolchain

LATENTS = np.array([-30, -9, -1.2, 0, 0.4, 4, 9, 30])
CUTPOINTS = np.array([-1.5, -0.4, 0.4, 1.1])
LOG_GAP_SCALES = np.array([[0, 0, 0], [0.5, -0.7, 0.2]])
OFFSETS = priors.compute_gap_offsets(np.array([5, 10, 30, 40, 20]))
PROGRAMS = [
    path
    for kind in ("ordinal", "published", "baselines")
    for path in sorted((get_bundled_directory("stan") / kind).iterdir())
]


@pytest.fixture(scope="module")
def values():
    data = {"n": 8, "latents": LATENTS, "cutpoints": CUTPOINTS}
    data |= {"log_gap_scales": LOG_GAP_SCALES, "offsets": OFFSETS}
    program = Path(__file__).with_name("functions.stan")
    options = {"fixed_param": True, "adapt_engaged": False, "sig_figs": 15}
    fit = programs.sample(program, data, chains=1, warmup=0, draws=1, seed=0, **options)
    return {name: draws[0, 0] for name, draws in fit.draws.items()}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_every_program_translates(program, tmp_path):
    (tmp_path / "program.stan").write_text(programs.read_source(program))
    stanc = toolchain.provision().cmdstan / "bin" / "stanc"
    process = subprocess.run(
        [stanc, "--O1", tmp_path / "program.stan"], capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize(("index", "link"), list(enumerate(priors.LINKS)))
def test_level_probabilities_are_exact_thirty_sds_into_both_tails(values, index, link):
    expected = np.log(level_probabilities(CUTPOINTS, LATENTS, 1, link))
    np.testing.assert_allclose(values["shared"][index], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("index", "link"), list(enumerate(priors.LINKS)))
def test_response_styles_match_the_stated_model(values, index, link):
    user_cutpoints = priors.compute_user_cutpoints(CUTPOINTS, LOG_GAP_SCALES, OFFSETS)
    np.testing.assert_allclose(values["user_cutpoints"], user_cutpoints)
    expected = np.log(level_probabilities(user_cutpoints[1], LATENTS, 2, link))
    np.testing.assert_allclose(values["personal"][index], expected, rtol=1e-9, atol=1e-12)


def test_both_published_forms_and_their_scoring_are_one_likelihood(values):
    np.testing.assert_allclose(values["pinned"], [1.5, 2.1, 3.0, 4.5])
    scored = LOG_LIKELIHOODS[Family.APPROXIMATE_PROBIT](
        np.arange(5), LATENTS[:, None], 9, values["pinned"]
    )
    np.testing.assert_allclose(values["by_level"], scored, rtol=1e-7)
    np.testing.assert_allclose(np.log(values["by_rating"]), scored, rtol=1e-7)


def test_priors_match_scipy(values):
    def compute_density(point, variance):
        return stats.multivariate_normal.logpdf(point, cov=2.5**2 * np.eye(4) + variance)

    assert values["shifted"] == pytest.approx(
        compute_density(CUTPOINTS, 0.7) - compute_density(np.zeros(4), 0.1)
    )
    assert values["gammas"] == pytest.approx(
        stats.loggamma.logpdf(CUTPOINTS, 3.5, -np.log(3.5)).sum()
    )
