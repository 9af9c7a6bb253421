import pytest

from starwise.core.errors import InsufficientDataError
from starwise.ordinal.simulate import simulate_ratings
from starwise.reference.ordinal_models import fit_reference_model


def test_published_model_needs_three_levels():
    with pytest.raises(InsufficientDataError, match="three levels"):
        fit_reference_model("pooled ordinal", simulate_ratings(9, 9, 50, scale=(0, 1))[0])
