"""Normalization of titles, creator names and ISBNs, for comparison across sites."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import fuzz

from starwise.io.series import split_series

_IGNORED_MARKS = re.compile("['`\u2018\u2019\u02bc\u0300-\u036f]")  # apostrophes and accents
_WORD = re.compile(r"[^\W_]+")
_ASCII_EQUIVALENTS = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ð": "d"})
_ARTICLES = ("the", "a", "an")
_TRAILING_ARTICLE = re.compile(r", (?:the|an?)$", re.IGNORECASE)
_VOLUME = re.compile(r"# ?(\d+(?:\.\d+)?)")
_RANGE = re.compile(r"# ?[\d.]+[-\u2013]\d")
_YEAR = re.compile(r"\s*\((1[5-9]\d\d|2[01]\d\d)\)$")
_SUBTITLE = re.compile(r"[:;(]| [-\u2013\u2014] ")
_NUMERAL = re.compile(r"\b(?:\d+|[ivx]+)\b")
_NAME_SEPARATOR = re.compile(r"[,;&/]| and ")
_ROLE = re.compile(r"\([^()]*\)")
_NAME_SUFFIXES = {"jr", "sr", "ii", "iii", "phd", "md"}
_MIN_SURNAME_SIMILARITY = 85  # Dostoevsky and Dostoyevsky score 95


class ParsedTitle(NamedTuple):
    name: str
    volumes: frozenset[float] = frozenset()  # from "(Death, #1; Discworld, #4)"
    year: int | None = None  # from "(1999)"


def parse_title(title: str) -> ParsedTitle:
    """Split `title` into its name and its series or year suffix."""
    title = title.strip()
    if not title.endswith(")"):
        return ParsedTitle(title)
    name, series = split_series(title)
    # A box set keeps its range, so it never equals one of its volumes.
    if series and not _RANGE.search(series):
        return ParsedTitle(name, frozenset(map(float, _VOLUME.findall(series))))
    if (year := _YEAR.search(title)) and year.start():
        return ParsedTitle(title[: year.start()], year=int(year[1]))
    return ParsedTitle(title)


def tokenize(text: str) -> list[str]:
    """Return the lowercase words of `text`, without accents or punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold().translate(_ASCII_EQUIVALENTS)
    return _WORD.findall(_IGNORED_MARKS.sub("", text.lower().replace("&", " and ")))


def normalize_title(name: str) -> str:
    """Return a key that is equal for "The Matrix", "Matrix, The" and "matrix"."""
    tokens = tokenize(_TRAILING_ARTICLE.sub("", name) if "," in name else name)
    if len(tokens) > 1 and tokens[0] in _ARTICLES:
        del tokens[0]
    return " ".join(tokens) or name.strip()


def normalize_without_subtitle(name: str) -> str | None:
    """Return the key of `name` before its subtitle, or None if it has no subtitle."""
    separator = _SUBTITLE.search(name, 1)
    return normalize_title(name[: separator.start()]) if separator else None


def find_numerals(key: str) -> list[str]:
    """Return the Arabic and Roman numerals in the normalized title `key`."""
    return _NUMERAL.findall(key)


def is_same_creator(first: str, second: str) -> bool:
    """Return whether two creator lists share a name, however ordered, abbreviated or spelled."""
    return any(_is_same_name(a, b) for a in _parse_names(first) for b in _parse_names(second))


@lru_cache(maxsize=1 << 14)
def _parse_names(creators: str) -> list[list[str]]:
    names = _NAME_SEPARATOR.split(_ROLE.sub("", creators))
    tokenized_names = (
        [word for word in tokenize(name) if word not in _NAME_SUFFIXES] for name in names
    )
    return [tokens for tokens in tokenized_names if tokens]


def _is_same_name(first: list[str], second: list[str]) -> bool:
    if sorted(first) == sorted(second) or "".join(first) == "".join(second):
        return True
    initials_agree = min(len(first), len(second)) == 1 or first[0][0] == second[0][0]
    return initials_agree and fuzz.ratio(first[-1], second[-1]) >= _MIN_SURNAME_SIMILARITY


def normalize_isbn(text: str) -> str | None:
    """Return the digits common to a book's ISBN-10 and ISBN-13, or None if `text` is invalid."""
    code = re.sub(r'[-\s="]', "", text).upper()
    if re.fullmatch(r"97[89][0-9]{10}", code):
        is_valid = sum(int(digit) * (1, 3)[index % 2] for index, digit in enumerate(code)) % 10 == 0
        return code[:12].removeprefix("978") if is_valid else None
    if re.fullmatch(r"[0-9]{6,9}[0-9X]", code):
        code = code.zfill(10)  # spreadsheets drop leading zeros
        total = sum((10 - index) * "0123456789X".index(digit) for index, digit in enumerate(code))
        return code[:9] if total % 11 == 0 else None
    return None
