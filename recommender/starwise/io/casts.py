"""SQL expressions that convert a text column to ids, numbers or timestamps."""

from collections.abc import Callable
from typing import Literal

from duckdb import DuckDBPyConnection

from starwise.core.errors import InputError
from starwise.core.sql import quote_literal
from starwise.io.numbers import parse_number

DateOrder = Literal["day-first", "month-first", "year-first"]

# What databases write for a null. Data frames and spreadsheets add the others, which are valid
# titles and tags.
DATABASE_NULLS = ("NULL", r"\N")
NULL_MARKERS = (*DATABASE_NULLS, "null", "None", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NaT")

_MAX_DISTINCT_UNCAST_VALUES = 100_000
_NUMERIC_DATE = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})(?:[ ,T]+(.*))?$"
# Replacements that reorder the groups of `_NUMERIC_DATE` as year/month/day.
_DATE_REPLACEMENTS = {
    "day-first": r"\4/\3/\1",
    "month-first": r"\4/\1/\3",
    "year-first": r"\1/\3/\4",
}
_DATE_FORMATS = (
    "%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y", "%A %d %B %Y",
    "%A %B %d %Y", "%Y/%m/%d", "%Y %m %d",
)  # fmt: skip
_TIME_FORMATS = (
    "", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S %z", " %H:%M:%S GMT",
)  # fmt: skip


def build_nullable_sql(column: str, markers: tuple[str, ...] = NULL_MARKERS) -> str:
    """Return an expression that is null where `column` holds one of `markers`."""
    return f"case when {column} not in ({', '.join(map(quote_literal, markers))}) then {column} end"


def build_id_sql(column: str) -> str:
    """Return an expression that maps null markers to null, and `101.0` to `101`.

    `007` keeps its zeros, and so does `1.000`, which may be a thousand.
    """
    integer = rf"regexp_replace({column}, '^(-?(?:0|[1-9]\d*))[.,](?:00?|0{{4,}})$', '\1')"
    return (
        f"case when ends_with({column}, '0') then {integer} else {build_nullable_sql(column)} end"
    )


def build_rounded_id_condition(column: str) -> str:
    """Return a condition that holds where a spreadsheet rounded an id, as in `9.78031E+12`."""
    return rf"(contains({column}, '+') and regexp_full_match({column}, '\d([.,]\d+)?[Ee]\+\d+'))"


def build_number_sql(
    connection: DuckDBPyConnection,
    table: str,
    column: str,
    parse: Callable[[str], float | None] = parse_number,
) -> str:
    """Return an expression for the finite number in `column` of `table`, or null.

    DuckDB casts the standard notations, and `parse` is called once for each other distinct value.

    Raises:
        InputError: The column has too many distinct values that DuckDB cannot cast.
    """
    cast = f"case when not contains({column}, '_') then try_cast({column} as double) end"
    uncast = connection.execute(
        f"select distinct {column} from {table} where {column} is not null and ({cast}) is null "
        f"limit {_MAX_DISTINCT_UNCAST_VALUES}"
    ).fetchall()
    if len(uncast) == _MAX_DISTINCT_UNCAST_VALUES:
        error = InputError(f"The {column} column holds text, not numbers; check its name.")
        error.add_note(f"For example: {uncast[0][0][:120]}")
        raise error
    entries = [
        f"{quote_literal(text)}: {value!r}::double"
        for (text,) in uncast
        if (value := parse(text)) is not None
    ]
    number = f"coalesce({cast}, map {{{', '.join(entries)}}}[{column}])" if entries else cast
    return f"case when isfinite({number}) then {number} end"


def build_timestamp_sql(
    connection: DuckDBPyConnection, table: str, column: str, date_order: DateOrder | None
) -> str:
    """Return an expression for the UTC timestamp in `column` of `table`, or null.

    A time with no zone is taken as UTC.

    Raises:
        InputError: `date_order` is None, and the dates are ambiguous or inconsistent.
    """
    connection.execute("set TimeZone = 'UTC'")
    date_order = date_order or _infer_date_order(connection, table, column)
    number = f"try_cast(replace({column}, ',', '.') as double)"
    words = rf"regexp_replace({column}, '([A-Za-z])-|-([A-Za-z])|,', '\1 \2', 'g')"
    return rf"""case
        when regexp_matches({column}, '^\d{{4}}-\d\d-\d\d([ T][\d:.]+)?$')
            then try_cast({column} as timestamp)
        when {number} is not null then {_build_epoch_sql(number)}
        when regexp_matches({column}, '{_NUMERIC_DATE}')
            then {_build_numeric_date_sql(column, date_order)}
        else coalesce(
            case when regexp_matches({column}, '^\d{{4}}[-/]')
                then try_cast({column} as timestamptz)::timestamp end,
            {_build_strptime_sql(f"replace({words}, '.', ' ')", _DATE_FORMATS)},
            try_strptime({column}, '%a %b %d %H:%M:%S %z %Y')::timestamp
        )
    end"""


def _build_strptime_sql(text: str, date_formats: tuple[str, ...]) -> str:
    formats = [quote_literal(date + time) for date in date_formats for time in _TIME_FORMATS]
    return f"try_strptime({text}, [{', '.join(formats)}])::timestamp"


def _build_numeric_date_sql(column: str, date_order: str) -> str:
    replacement = rf"{_DATE_REPLACEMENTS[date_order]} \5"
    reordered = f"trim(regexp_replace({column}, '{_NUMERIC_DATE}', '{replacement}'))"
    return _build_strptime_sql(reordered, ("%y/%m/%d", "%Y/%m/%d"))


def _build_epoch_sql(number: str) -> str:
    """The magnitude of `number` determines its unit, for any date from 1974 to 2100."""
    return f"""case
        when {number} between 1900 and 2100 then make_timestamp({number}::int, 1, 1, 0, 0, 0)
        when {number} between 2e4 and 8e4
            then timestamp '1899-12-30' + to_seconds(round({number} * 86400))
        when {number} between 19000101 and 21001231 then try_strptime({number}::int::text, '%Y%m%d')
        when {number} between 0 and 1e11 then make_timestamp(({number} * 1e6)::bigint)
        when {number} between 1e11 and 1e13 then make_timestamp(({number} * 1e3)::bigint)
        when {number} between 1e13 and 1e14
            then try_strptime({number}::bigint::text, '%Y%m%d%H%M%S')
        when {number} between 1e14 and 1e17 then make_timestamp({number}::bigint)
        when {number} between 1e17 and 9e18 then make_timestamp(({number} / 1e3)::bigint)
    end"""


def _infer_date_order(connection: DuckDBPyConnection, table: str, column: str) -> DateOrder:
    """Infer the order of dates such as 01/02/2024 from those that have only one valid reading.

    Year-first is never inferred. It makes the column ambiguous if it gives as many past dates as
    the other orders do, or more of them for dates with dots, which are day-first by convention.
    """
    n_day_first, n_month_first, n_year_first = (
        f"count(*) filter ({_build_numeric_date_sql('text', order)} < current_date + 2)"
        for order in _DATE_REPLACEMENTS
    )
    [(day_first, month_first, ambiguous, year_first)] = connection.execute(rf"""
        with dates as (
            select distinct
                regexp_extract({column}, '^[\d./-]+') as text,
                regexp_extract({column}, '{_NUMERIC_DATE}', ['a', 'mark', 'b']) as part
            from {table}
            where regexp_matches({column}, '{_NUMERIC_DATE}')
        )
        select
            min(text) filter (part.a::int > 12 and part.b::int <= 12),
            min(text) filter (part.b::int > 12 and part.a::int <= 12),
            min(text) filter (part.a::int <> part.b::int and part.mark <> '.'),
            case
                when {n_year_first} >= bool_or(part.mark = '.')::int
                    + greatest({n_day_first}, {n_month_first}, 1)
                then min(text) filter (strlen(part.a) = 2)
            end
        from dates
    """).fetchall()
    if day_first and month_first:
        error = InputError(
            "The dates put day and month in different orders; write them all like 2024-01-31."
        )
        error.add_note(f"For example: {day_first} and {month_first}")
        raise error
    if year_first or (ambiguous and not (day_first or month_first)):
        error = InputError(
            "The order of day, month and year in the dates is ambiguous; give --date-order "
            "day-first, month-first or year-first (date_order in starwise.toml)."
        )
        error.add_note(f"For example: {year_first or ambiguous}")
        raise error
    return "month-first" if month_first else "day-first"
