"""Character encodings of text files."""

import codecs
import re
from itertools import islice

import charset_normalizer

from starwise.core.errors import InputError

_NON_ASCII_CELL = re.compile(r'[^,;\t|"\r\n]{0,20}[^\x00-\x7f][^,;\t|"\r\n]{0,20}')
_MAX_CANDIDATES_SHOWN = 8


def format_encoding_remedy(setting: str | None) -> str:
    """Return the remedy for an encoding error, which names `setting` if there is one."""
    if not setting:
        return "save it as UTF-8"
    options = "--encoding"
    if setting != "encoding":
        options += f" or, for this table alone, --{setting.replace('_', '-')}"
    return f"name its encoding with {options} ({setting} in starwise.toml), or save it as UTF-8"


def resolve_encoding(sample: bytes, name: str, declared_encoding: str | None, remedy: str) -> str:
    """Return the canonical name of the codec for the file that `sample` comes from.

    charset-normalizer is decisive when it accepts ASCII, UTF-8 or a byte order mark. Its ranking
    of legacy code pages is not: it prefers cp1252 for Polish in cp1250, and cp1250 for Italian
    in cp1252. Such a file needs `declared_encoding`.

    Args:
        sample: The file's bytes, or a part that includes non-ASCII lines if there are any.
        name: The file's name, for messages.
        declared_encoding: The encoding from the settings or from the format's specification.
        remedy: The last clause of the error message.

    Raises:
        InputError: Detection is not decisive, and `declared_encoding` is None or does not fit
            `sample`. A note shows the text under each candidate encoding.
    """
    declared = declared_encoding and codecs.lookup(declared_encoding).name.removesuffix("-sig")
    if declared and sample.isascii() and "a".encode(declared) == b"a":
        return declared  # nothing contradicts it, and ISO-2022 text consists of ASCII bytes
    matches = charset_normalizer.from_bytes(sample)
    for match in matches:
        if match.bom or match.encoding in ("ascii", "utf_8"):
            return codecs.lookup(match.encoding).name.replace("ascii", "utf-8")
    is_valid_utf8 = _can_decode(sample, "utf-8") and not sample.isascii()
    if not declared:
        problem = "is probably utf-8" if is_valid_utf8 else "has an ambiguous encoding"
    elif is_valid_utf8 and declared != "utf-8":  # a code page would decode it as mojibake
        problem = f"is valid UTF-8, not {declared}"
    elif _can_decode(sample, declared):
        return declared
    else:
        problem = f"is not valid {declared}"
    error = InputError(f"{name} {problem}; {remedy}.")
    for match in islice(matches, _MAX_CANDIDATES_SHOWN):
        names = ", ".join(match.could_be_from_charset[:3])
        error.add_note(f"  As {names}: {get_non_ascii_excerpt(str(match))}")
    raise error


def get_non_ascii_excerpt(text: str) -> str:
    """Return up to five distinct cells of `text` that hold non-ASCII characters, on one line."""
    matches = () if text.isascii() else islice(_NON_ASCII_CELL.finditer(text), 100)
    return " | ".join(islice(dict.fromkeys(match[0] for match in matches), 5))


def _can_decode(sample: bytes, encoding: str) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(sample)  # it may end inside a character
    except UnicodeError:
        return False
    return True
