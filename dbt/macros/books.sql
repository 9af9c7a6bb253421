{# The columns series, series_position and is_box_set, from a Goodreads `title` such as
   "Mort (Discworld, #4; Death, #1)" or "Boxed Set (Twilight, #1-4)". #}
{% macro parse_book_series(title) -%}
    {%- set suffix = "'\\(([^()#]*(?:\\([^()#]*\\)[^()#]*)?)#\\s*(\\d+(?:\\.\\d+)?)([^()]*)\\)'" -%}
    {%- set is_range = "regexp_matches(regexp_extract(" ~ title ~ ", " ~ suffix ~ ", 3), "
        ~ "'^\\s*[-–&+,]\\s*#?\\d')" -%}
    nullif(trim(regexp_extract({{ title }}, {{ suffix }}, 1), ' ,.:'), '') as series,
    case
        when not {{ is_range }}
            then try_cast(regexp_extract({{ title }}, {{ suffix }}, 2) as double)
    end as series_position,
    {{ is_range }} or series_position is null and regexp_matches(
        {{ title }},
        '(?i)\bbox(ed)?[ -]?set\b|\bomnibus\b|\b\d+[- ]books? (set|collection|bundle)\b'
        || '|\bcomplete (collection|series|saga|trilogy)\b|(\bbooks |#)\d+ ?- ?\d+'
        || '|^[^:(]*\b(trilogy|quartet|quintet) *($|:)'
    ) as is_box_set
{%- endmacro %}

{# The books with at least 2% of their shelf counts on erotica shelves. `shelves` is a relation
   with item_id, tag and value. #}
{% macro select_adult_books(shelves) -%}
    select item_id
    from {{ shelves }}
    where tag not in ('to-read', 'currently-reading')
    group by item_id
    having sum(value) filter (tag in ('erotica', 'erotic', 'erotic-romance', 'bdsm'))
        >= 0.02 * sum(value)
{%- endmacro %}

{# Goodreads has no genres. A book gets each genre whose shelf count is at least 20% of its top
   genre's. `shelves` is a relation with item_id, tag and value. #}
{% macro select_book_genres(shelves) -%}
    with top_genres as (
        select item_id, genre
        from {{ shelves }}
        inner join {{ ref('shelf_genres') }} on tag = shelf
        group by item_id, genre
        qualify sum(value) >= 0.2 * max(sum(value)) over (partition by item_id)
    )

    select item_id, list(genre order by genre) as genres
    from top_genres
    group by item_id
{%- endmacro %}
