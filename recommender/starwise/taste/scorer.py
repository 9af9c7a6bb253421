"""The `Scorer` protocol: the one interface through which a model is evaluated and served."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, Self

from starwise.core.arrays import Bools, Floats, Ints
from starwise.core.serialization import read_directory, write_directory
from starwise.taste.batch import HistoryBatch

if TYPE_CHECKING:
    from starwise.taste.training import TrainingData

_INDEX_FILE = "scorer.json"


class RatingPrediction(NamedTuple):
    utilities: Floats  # users x items; higher for an item that should be rated higher
    probabilities: Floats  # users x items x levels


class Scorer(Protocol):
    """A model that scores items for users. Filtering and top-N selection are shared.

    To add one, write `scorers/NAME.py` with a subclass that sets `name` and implements `fit` and
    `score`. A dataclass whose fields are declared with `stored` inherits `save` and `load`.
    """

    name: ClassVar[str]
    reason: ClassVar[str] = ""  # the sentence shown beside each recommended item
    is_expensive: ClassVar[bool] = False  # evaluated only in full runs, unless it is served
    requirements: ClassVar[tuple[str, ...]] = ()  # packages that scoring needs beyond SciPy
    format_version: ClassVar[int] = 1

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        """Fit the scorer to `data`, or raise `InsufficientDataError`."""

    def score(self, histories: HistoryBatch, candidate_mask: Bools) -> Floats:
        """Return users x catalog scores; higher ranks first.

        Args:
            histories: The users. A history may be empty or hold out-of-catalog items.
            candidate_mask: Users x catalog. Scores outside it are ignored. A two-stage scorer may
                return `-inf` for the candidates that it does not retrieve, and then must implement
                `predict_ratings`.
        """

    def predict_ratings(self, histories: HistoryBatch, items: Ints) -> RatingPrediction | None:
        """Predict `items` (users x items), or return None if the scorer has no rating model."""
        return None

    def save(self, directory: Path) -> None:
        """Write the scorer into `directory`, with no pickle and no per-user data."""
        write_directory(self, directory / _INDEX_FILE, self.format_version)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the output of `save`, or raise `UnreadableFileError` or `FormatVersionError`."""
        return read_directory(cls, directory / _INDEX_FILE, cls.format_version)
