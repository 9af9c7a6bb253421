"""Display names for embedding dimensions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from starwise.core.arrays import Floats

_MAX_NAME_TAGS = 3
_CANDIDATE_COUNT = 12
_MIN_RELATIVE_LOADING = 0.45  # relative to the top loading; weaker tags misdescribe many items
_STOP_WORDS = {"and", "the", "of", "s", "book", "books", "fiction", "lit", "literature", "novels"}
_SYNONYMS = {"ya": "young adult", "glbt": "lgbt", "spies": "spy", "france": "french"}
_SYNONYMS |= dict.fromkeys(("sci", "scifi", "sf"), "science")


def split_words(tag: str) -> list[str]:
    """Return the case-folded alphanumeric tokens of `tag`."""
    return re.findall(r"[^\W_]+", tag.casefold())


def build_tag_names(loadings: Floats, tags: Sequence[str]) -> list[str]:
    """Return a unique name for each column of `loadings`, (n_tags, dimensions), from `tags`."""
    selected = (select_name_tags(column, tags) for column in loadings.T)
    return _number_duplicates(", ".join(tags[index] for index in indices) for indices in selected)


def build_item_names(scores: Floats, titles: Sequence[str]) -> list[str]:
    """Name each column of `scores` by the `titles` of its highest and lowest rows."""
    extremes = zip(scores.argmax(axis=0), scores.argmin(axis=0), strict=True)
    return _number_duplicates(f"{titles[high]} rather than {titles[low]}" for high, low in extremes)


def select_name_tags(loadings: Floats, tags: Sequence[str]) -> list[int]:
    """Return the indices of up to three `tags` with the highest `loadings` and no shared stem."""
    strongest = np.argsort(-loadings, kind="stable")[:_CANDIDATE_COUNT]
    selected: list[int] = []
    used_stems: set[str] = set()
    for index in strongest:
        stems = _extract_stems(tags[index])
        is_new = bool(stems) and not stems & used_stems
        if not selected or (
            is_new and loadings[index] >= _MIN_RELATIVE_LOADING * loadings[strongest[0]]
        ):
            selected.append(int(index))
            used_stems |= stems
    return selected[:_MAX_NAME_TAGS]


def _extract_stems(tag: str) -> set[str]:
    normalized = " ".join(_SYNONYMS.get(word, word) for word in split_words(tag))
    normalized = normalized.replace("non fiction", "nonfiction")
    return {word.removesuffix("s")[:4] for word in normalized.split() if word not in _STOP_WORDS}


def _number_duplicates(names: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered
