"""Parsing numbers and ratings in their common notations."""

import math
import re
import unicodedata

_GROUPED_BY_COMMAS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+,\d*")
_STAR = "[★⭐*]"
_STAR_SYMBOLS = re.compile(rf"(?P<full>{_STAR}*)(?P<half>½?)(?P<empty>☆*)")
_RATING_PHRASE = re.compile(
    rf"(?P<value>[\d.,]+)(?P<half>½?)(?:stars?|{_STAR})?"
    rf"(?:(?:/|of|outof)(?P<maximum>[\d.,]+)(?:stars?|{_STAR})?)?"
)


def parse_number(text: str, comma_groups_thousands: bool = False) -> float | None:
    """Return the finite number that `text` holds, or None if it holds anything else.

    A single comma is a decimal mark, unless `comma_groups_thousands` and it has the form 1,234.
    """
    text = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    if _GROUPED_BY_POINTS.fullmatch(text):
        text = text.replace(".", "")
    elif _GROUPED_BY_COMMAS.fullmatch(text) and (
        comma_groups_thousands or "." in text or text.count(",") > 1
    ):
        text = text.replace(",", "")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def parse_rating(text: str, max_rating: float) -> float | None:
    """Return the rating in `text`: a number, `4/5`, `4 stars`, `4 out of 5`, `★★★½` or `★★★★☆`.

    A rating out of a maximum other than `max_rating` is on another scale, and gives None.
    """
    # U+FE0F follows a star that is drawn as an emoji.
    compact = re.sub(r"(?<!\d)\s+|\s+(?![\s\d])|\ufe0f", "", text.casefold())
    if match := _RATING_PHRASE.fullmatch(compact):
        value = parse_number(match["value"])
        maximum = parse_number(match["maximum"]) if match["maximum"] else max_rating
    elif compact and (match := _STAR_SYMBOLS.fullmatch(compact)):
        value = len(match["full"])
        maximum = len(compact) if match["empty"] else max_rating
    else:
        return parse_number(text)
    return None if value is None or maximum != max_rating else value + 0.5 * len(match["half"])
