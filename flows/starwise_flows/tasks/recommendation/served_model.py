"""The served scorer as an MLflow model. MLflow stores this file and runs it to load the model.

The input has one row per history item, with a null `rating` for an unrated interaction. A `person`
column separates several histories. The output is the top-N list of each.
"""

from dataclasses import asdict, fields
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from starwise.core.errors import InputError
from starwise.taste.catalogue import Filters
from starwise.taste.history import History
from starwise.taste.recommender import Recommendation
from starwise.taste.serving import ServedScorer

_COLUMNS = ["person", *(field.name for field in fields(Recommendation) if field.name != "item")]


class ServedRecommender(PythonModel):
    def load_context(self, context: Any) -> None:
        self.served = ServedScorer.load(context.artifacts["recommender"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        options = dict(params or {})
        filters = Filters(genres=[genre] if (genre := options.pop("genre", "")) else [])
        entries = model_input.reindex(columns=["person", "item_id", "rating"])
        persons = entries["person"].astype("string").fillna("")
        histories = list(entries.groupby(persons, sort=False)) or [("", entries)]
        rows = [
            {"person": person} | asdict(row)
            for person, history in histories
            for row in self.served.recommend(self._to_history(history), filters=filters, **options)
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({"year": "Int64"})

    def _to_history(self, entries: pd.DataFrame) -> History:
        recommender, is_rated = self.served.recommender, entries["rating"].notna()
        items = entries["item_id"].map(recommender.catalogue.index_of)
        ratings, (low, high) = entries["rating"][is_rated], recommender.scale[[0, -1]]
        if len(invalid := ratings[~ratings.between(low, high)]):
            raise InputError(f"rating must be between {low:g} and {high:g}; got {invalid.iloc[0]}.")
        return History(list(items[is_rated]), list(ratings), seen=list(items[~is_rated]))


set_model(ServedRecommender())
