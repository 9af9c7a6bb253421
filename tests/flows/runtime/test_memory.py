import pytest

from starwise_flows.failures import ServiceUnavailableError
from starwise_flows.tasks.memory import require_memory


def test_rating_count_above_memory_limit_is_rejected():
    require_memory(2_000_000, 20_000, 10_000)
    with pytest.raises(
        ServiceUnavailableError, match=r"100,000,000,000 ratings .* about [\d.]+ GB of memory"
    ):
        require_memory(10**11, 20_000, 10_000)


def test_item_count_above_memory_limit_is_rejected_despite_few_ratings():
    with pytest.raises(ServiceUnavailableError, match="of 100,000,000 items need about"):
        require_memory(1_000, 100, 10**8)
