"""The manifest of a run's models directory. The names are part of the stored format."""

from pathlib import Path


class ModelFiles:
    """The paths in `directory`. A file is absent if the run skipped the step that writes it.

    `ranking.subset_ranking` keeps its two memory-mapped arrays in the same directory.
    """

    def __init__(self, directory: Path) -> None:
        self.ordinal = directory / "ordinal.npz"  # the model that ranks the items
        self.selection = directory / "ranking.json"  # its structure, and why it was selected
        self.rating_keys = directory / "fitted_ratings.parquet"  # identifies its training ratings
        self.factor = directory / "factor.npz"  # the model that the recommender builds on
        self.split = directory / "held-out" / "split.npz"  # of the nightly model comparison
        self.content = directory / "content.npz"  # the default recommender's embedding
        self.embedding = directory / "embedding.npz"  # the article's embedding
        self.factorization = directory / "factorisation.json"  # the latest search's result
        self.recommender = directory / "recommender"  # a directory
        self.report = directory / "report.html"
        self.figures = directory / "figures"  # a directory
        self.reference_page = directory / "published.html"

    def get_held_out_fit_path(self, model_name: str) -> Path:
        """Return the path of a structure's or baseline's fit to `split`."""
        return self.split.with_name(f"{model_name}.npz")
