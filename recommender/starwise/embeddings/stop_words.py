"""Stop words for tags, and the display form of a tag."""

import re

from starwise.embeddings.names import split_words

# A tag with any of these words describes its user's copy, plans or opinion, and not the item.
_STOP_WORDS_BY_CATEGORY = {
    "status": "read reads reread rereads unread reading currently tbr dnf finish finished"
    " unfinished abandoned dropped gave hold paused maybe next done completed listened seen watch"
    " watched watchlist queue want wanted wish wishlist need priority reviewed review started"
    " start stopped interested not didn couldn leídos lidos gelesen",
    "ownership": "own owned owns have my mine i me we our bought buy purchase purchased borrowed"
    " library bookshelf shelf shelved shelves signed donated copy lendable free freebie freebies"
    " giveaways arc arcs netgalley biblioteca tenho مكتبتي",
    "format": "kindle nook kobo ebook ebooks ibooks epub pdf calibre overdrive audio audiobook"
    " audiobooks audible paperback paperbacks hardcover hardback scanned downloaded dvd dvds vhs"
    " betamax blu imax netflix clv bd standalone standalones",
    "opinion": "favorite favorites favourite favourites favoritos fav favs fave faves loved best"
    " stars meh awesome amazing recommended recommendations keepers shelfari",
    "lists": "challenge list club bookclub bookgroup gilmore oprah release releases default misc"
    " unsorted imdb tumey erlend",
}
_STOP_WORDS = {word for group in _STOP_WORDS_BY_CATEGORY.values() for word in group.split()}

# These tags are uninformative as a whole, although their words occur in informative tags.
_GENERIC_TAG = re.compile(
    r"(all |good |great |adult |general |e )?(books?|fiction|novels?)( general| group)?"
    r"|((1st|first) in |part of )?(a |book )?series( books)?|trilog(y|ies)|sequels?|stand alones?"
    r"|adult|all|and|bad|collection|digital|general|good|great|home|movies?|new|other|paper"
    r"|personal|physical|sub|work|(in )?english|to get|lost interest|cover love|beautiful covers"
)
_PERIOD = re.compile(r"\d\d(th|st)|\d\d?\d?0s|ww[12]|[123]d|007")


def is_descriptive_tag(tag: str) -> bool:
    """Return whether `tag` describes content, unlike to-read, kindle or read-in-2015."""
    tokens = split_words(tag)
    text = " ".join(tokens)
    if len(text) < 2 or _GENERIC_TAG.fullmatch(text) or _STOP_WORDS.intersection(tokens):
        return False
    if text.startswith("world war"):
        return True
    return all(_PERIOD.fullmatch(word) for word in tokens if any(map(str.isdigit, word)))


def is_genre(genre: str) -> bool:
    """Return False for IMAX, a format that MovieLens lists among its genres."""
    return genre.casefold() != "imax"


def format_tag(tag: str) -> str:
    """Return `tag` as running text: `children-s-books` becomes `children's books`."""
    text = re.sub(r"[-_\s]+", " ", tag.strip().lower())
    text = re.sub(r"(?<=\w) s\b|(?<=children)s\b|(?<=women)s\b", "'s", text)
    return re.sub(r"\b(sci|non|post|self) (?=\w)", r"\1-", text)
