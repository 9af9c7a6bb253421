"""Item search by a typed title, creator, year or id."""

from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz, process

from starwise.core.errors import InputError
from starwise.profiles.search_index import Item, ItemSearchIndex
from starwise.profiles.titles import find_numerals, normalize_title, parse_title, tokenize

MAX_QUERY_LENGTH = 500
_MAX_CANDIDATES = 8
_MIN_SUGGESTION_SIMILARITY = 72
_MIN_MISSPELLING_SIMILARITY = 85  # accepted as a match if it is the only one


class AmbiguousTitleError(InputError):
    """A query fits several `candidates`, or fits none closely enough."""

    def __init__(self, query: str, candidates: Sequence[Item]) -> None:
        labels = [f"id:{item.item_id} {item.label}" for item in candidates[:_MAX_CANDIDATES]]
        if len(candidates) > _MAX_CANDIDATES:
            labels.append(f"or {len(candidates) - _MAX_CANDIDATES} more")
        super().__init__(f'Say which title "{query}" means, by its id: {"; ".join(labels)}.')
        self.candidates = candidates


def find_item(index: ItemSearchIndex, query: str) -> Item:
    """Return the one item that `query` names: `id:ITEM_ID`, a bare id or an approximate title.

    Raises:
        AmbiguousTitleError: There are candidates, but no single match.
        InputError: There is no candidate, or `query` is empty or too long.
    """
    query = _validate_query(query)
    if query.startswith("id:"):
        return index.get_item(query.removeprefix("id:"))
    matches = find_by_exact_title(index, query)
    if not matches and (item_with_id := index.load_items([query]).get(query)):
        # "2001" is as likely to be the start of a title as an id.
        title_matches = (
            item for item in _find_by_tokens(index, query) if query in tokenize(item.title)[:1]
        )
        matches = deduplicate_items([*title_matches, item_with_id])
    matches = matches or _find_by_tokens(index, query)
    matches = matches or _find_by_similarity(index, query, _MIN_MISSPELLING_SIMILARITY)
    if len(matches) == 1:
        return matches[0]
    matches = matches or _find_by_similarity(index, query, _MIN_SUGGESTION_SIMILARITY)
    if matches:
        raise AmbiguousTitleError(query, matches)
    raise InputError(f'No title is like "{query}"; try `starwise search` with fewer words.')


def search_items(index: ItemSearchIndex, query: str, limit: int = 10) -> list[Item]:
    """Return up to `limit` items: exact titles, then token matches, or else similar spellings."""
    query = _validate_query(query)
    matches = find_by_exact_title(index, query) + _find_by_tokens(index, query)
    matches = matches or _find_by_similarity(index, query, _MIN_SUGGESTION_SIMILARITY)
    return deduplicate_items(matches)[:limit]


def _validate_query(query: str) -> str:
    if not 0 < len(query.strip()) <= MAX_QUERY_LENGTH:
        raise InputError(f"Type a title of 1 to {MAX_QUERY_LENGTH} characters.")
    return query.strip().encode(errors="replace").decode()  # DuckDB takes valid Unicode only


def find_by_exact_title(index: ItemSearchIndex, query: str) -> list[Item]:
    """Return the items whose whole title is `query`, up to a trailing creator or year."""
    name, volumes, year = parse_title(query)
    tokens = normalize_title(name).split(" ")
    by_title = (index.filter_by_token(tokens[0]) if tokenize(name) else index).by_title
    for length in range(len(tokens), 0, -1):
        key, extra_tokens = " ".join(tokens[:length]), set(tokens[length:]) - {"by"}
        matches = [
            item
            for item in by_title.get(key, [])
            if year in (None, item.year)
            and (not volumes or volumes & item.volumes)
            and extra_tokens <= set(tokenize(f"{item.creator or ''} {item.year or ''}"))
        ]
        if matches:
            return sort_by_popularity(_select_closest(matches, key, name))
    return []


def _select_closest(matches: list[Item], key: str, name: str) -> list[Item]:
    """Prefer main titles, then equal punctuation, which tells "Gintama" from "Gintama'"."""
    matches = [item for item in matches if normalize_title(item.main_name) == key] or matches
    verbatim_matches = [item for item in matches if item.main_name.casefold() == name.casefold()]
    differ_by_article = len({tuple(tokenize(item.main_name)) for item in matches}) > 1
    return matches if differ_by_article and key == name.casefold() else verbatim_matches or matches


def _find_by_tokens(index: ItemSearchIndex, query: str) -> list[Item]:
    tokens = normalize_title(query).split()
    candidates = index.filter_by_token(max(tokens, key=len))
    matches = [
        item
        for item, search_text in zip(candidates.items, candidates.search_texts, strict=True)
        if all(_has_token_prefix(token, search_text) for token in tokens)
    ]
    return sort_by_popularity(matches)


def _has_token_prefix(token: str, search_text: str) -> bool:
    if token.isdigit():
        return f" {token} " in search_text
    # Chinese and Japanese put no spaces between words.
    return f" {token}" in search_text if token.isascii() else token in search_text


def _find_by_similarity(index: ItemSearchIndex, query: str, min_similarity: int) -> list[Item]:
    key = normalize_title(parse_title(query).name)
    hits = process.extract(
        key,
        list(index.by_title),
        scorer=fuzz.ratio,
        score_cutoff=min_similarity,
        limit=_MAX_CANDIDATES,
    )
    # "Rocky 7" is not a misspelling of "Rocky 2".
    is_strict = min_similarity >= _MIN_MISSPELLING_SIMILARITY
    keys = [hit for hit, _, _ in hits if not is_strict or find_numerals(hit) == find_numerals(key)]
    return deduplicate_items(item for hit in keys for item in index.by_title[hit])


def deduplicate_items(items: Iterable[Item]) -> list[Item]:
    """Return `items` in order, without repeats."""
    return list({item.item_id: item for item in items}.values())


def sort_by_popularity(items: Iterable[Item]) -> list[Item]:
    """Return `items` by descending rating count."""
    return sorted(items, key=lambda item: -item.n_ratings)
