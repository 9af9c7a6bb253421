"""The next pairwise query for a user, under the default recommender."""

from collections.abc import Sequence

import numpy as np

from starwise.core.arrays import Ints
from starwise.taste.elicitation.information import (
    PairQuery,
    select_pair_for_ranking,
    select_pair_for_weights,
)
from starwise.taste.posterior import UserPosterior
from starwise.taste.recommender import Recommender

N_TARGETS = 500  # the most rated items represent those that the user may encounter next
OUT_OF_CATALOG_PERIOD = 4
MIN_GAIN = 0.002  # below this, ten more comparisons would remove under 2% of the variance


def select_next_query(
    recommender: Recommender,
    posterior: UserPosterior,
    known_items: Sequence[int] | Ints,
    for_ranking: bool = False,
) -> PairQuery | None:
    """Return the most informative uncompared pair of `known_items`, or None if there is none.

    By default the target is the order of popular items; with `for_ranking`, that of `known_items`.
    Out-of-catalog items inform no feature weight, so they get every fourth query.
    """
    items = np.asarray(known_items)
    utilities = recommender.predict_utilities(posterior, items)
    index = {item: position for position, item in enumerate(items.tolist())}
    comparisons = posterior.batch.histories.comparisons
    excluded = [(index[a], index[b]) for a, b, _ in comparisons if a in index and b in index]
    out_of_catalog = np.flatnonzero(items >= len(recommender.catalogue))
    if for_ranking or len(items) - len(out_of_catalog) < 2:
        query = select_pair_for_ranking(utilities, excluded)
    else:
        targets = recommender.predict_utilities(
            posterior, recommender.catalogue.get_most_rated(N_TARGETS)
        )
        features = targets.design[:, : recommender.preference_model.n_features]
        query = select_pair_for_weights(utilities, features, excluded)
        if query and len(out_of_catalog) and (len(comparisons) + 1) % OUT_OF_CATALOG_PERIOD == 0:
            substitute = select_pair_for_ranking(utilities, excluded, out_of_catalog) or query
            query = substitute._replace(gain=query.gain)
    if query is None:
        return None
    return PairQuery(int(items[query.left]), int(items[query.right]), query.gain)


def is_gain_negligible(query: PairQuery) -> bool:
    """Return whether the expected gain of `query` is below `MIN_GAIN`."""
    return query.gain < MIN_GAIN
