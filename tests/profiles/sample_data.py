"""Small catalogs with the matching pitfalls of the real ones, and exports that refer to them."""

from functools import cache

from tests.marts_builder import build_dataset

from starwise.profiles.search_index import Item

MARKUP_TITLE = '=1+1 <img src=x onerror="document.title=1"> [bold red]Loud[/] \x1b[31m'


def _create_items(*specifications):
    return [
        Item(str(n + 1), n, title, **details) for n, (title, details) in enumerate(specifications)
    ]


def _create_filler_specifications(noun, count):
    return [
        (
            f"{noun} {n}",
            {
                "creator": f"Writer{n % 9}",
                "year": 1950 + n,
                "genres": [("Horror", "Comedy")[n % 2]],
            },
        )
        for n in range(count)
    ]


BOOKS = _create_items(
    ("Persuasion", {"creator": "Jane Austen", "year": 1817, "goodreads_ids": ["2156"]}),
    ("Persuasion", {"creator": "Robert Other", "year": 2001}),
    ("Mort (Discworld, #4)", {"creator": "Terry Pratchett", "series_position": 4}),
    (
        "The Moomins (The Moomins, #1)",
        {"creator": "Tove Jansson", "series_position": 1, "other_titles": ["The Moomins at Sea"]},
    ),
    ("The Idiot", {"creator": "Fyodor Dostoyevsky, Anna Brailovsky", "other_titles": ["Идиот"]}),
    ("Middlemarch", {"creator": "George Eliot", "isbn": "0306406152"}),
    ("Longitude: The True Story of a Lone Genius", {"creator": "Dava Sobel"}),
    ("Thérèse Raquin", {"creator": "Émile Zola", "year": 1867}),
    (MARKUP_TITLE, {"creator": "<b>Nobody</b>", "year": 2017, "genres": ["<i>Horror</i>"]}),
    *_create_filler_specifications("Novel", 50),
)
FILMS = _create_items(
    ("The Thing", {"year": 1982, "imdb_id": "84787"}),
    ("The Thing", {"year": 2011, "imdb_id": "905372"}),
    ("Tampopo", {"year": 1985, "imdb_id": "92048", "other_titles": ["Dandelion"]}),
    ("Rocky II", {"year": 1979}),
    ("Nightfall", {"year": 1956}),
    ("Nightfall", {"year": 1958}),
    ("After Dark", {"year": 1990, "is_adult": True}),
    *_create_filler_specifications("Picture", 30),
)
ANIME = _create_items(
    ("Planetes", {"mal_id": "329"}),
    ("Kaiba", {"mal_id": "3701"}),
    *_create_filler_specifications("Show", 20),
)

GOODREADS = '''\
Book Id,Title,Author,ISBN,ISBN13,My Rating,Exclusive Shelf,My Review,Private Notes
2156,Persuasion (Annotated),Jane Austen,"=""""","=""""",5,read,"SECRET one,
and two",SECRET note
901,Mort (Discworld #4),Terry  Pratchett,"=""""","=""""",4.0,read,,
902,Longitude,Dava Sobel,"=""""","=""""",3,read,,
903,A Book from Next Year,Someone New,"=""""","=""""",2,did-not-finish,,
904,Middlemarch: A Study,George Eliot,"=""0306406152""","=""""",0,to-read,,
905,Therese Raquin,Emile Zola,"=""""","=""""",0,read,,
'''
# Title, outcome, item id and rating.
GOODREADS_OUTCOMES = [
    ("Persuasion (Annotated)", "matched", "1", 5),
    ("Mort (Discworld #4)", "matched", "3", 4),
    ("Longitude", "doubtful", None, 3),
    ("A Book from Next Year", "absent", None, 2),
    ("Middlemarch: A Study", "unrated", "6", None),
    ("Therese Raquin", "unrated", "8", None),
]
NOVELS = "title,rating\n" + "".join(f"Novel {n},{1 + n * 7 % 5}\n" for n in range(24))


@cache
def get_sample_dataset(name):
    return build_dataset(
        name, name, {"books": BOOKS, "movies": FILMS, "anime": ANIME}[name], n_users=120
    )
