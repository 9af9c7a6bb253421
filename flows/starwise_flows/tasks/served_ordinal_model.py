"""`OrdinalModel` as an MLflow model. MLflow stores this file and runs it to load the model.

The input has an `item_id` and an optional `user_id`; missing and unknown ids are integrated out.
The output has `expected_rating`, and the probability `p_LEVEL` of each level of the scale.
"""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from starwise.ordinal.model import OrdinalModel


class ServedOrdinalModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = OrdinalModel.load(context.artifacts["ordinal"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        pairs = model_input.reindex(columns=["user_id", "item_id"]).astype("string").fillna("")
        # `register_ordinal_model` stores the same hashes in place of the user ids.
        pairs["user_id"] = pd.util.hash_array(pairs["user_id"].to_numpy(object)).astype(str)
        probabilities, levels = self.model.predict_proba(pairs), self.model.classes_
        output = pd.DataFrame(probabilities, pairs.index, [f"p_{level:g}" for level in levels])
        output.insert(0, "expected_rating", probabilities @ levels)
        return output


set_model(ServedOrdinalModel())
