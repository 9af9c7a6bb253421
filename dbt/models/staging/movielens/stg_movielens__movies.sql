{%- set genre_flags = [
    'Action', 'Adventure', 'Animation', 'Children', 'Comedy', 'Crime', 'Documentary', 'Drama',
    'Fantasy', 'Film-Noir', 'Horror', 'Musical', 'Mystery', 'Romance', 'Sci-Fi', 'Thriller', 'War',
    'Western',
] -%}
{%- set year_pattern = "'\\s*\\((\\d{4})(?:[-–]\\d*)?\\)+\\s*$'" -%}
{%- set alias_pattern = "'\\s\\((?:a\\.k\\.a\\.? *)?((?:[^()]|\\([^()]*\\))+)\\)'" -%}

-- A raw title has the form "City of Lost Children, The (Cité des enfants perdus, La) (1995)".
with with_year as (
    select
        *,
        regexp_replace(title, {{ year_pattern }}, '') as title_without_year,
        try_cast(regexp_extract(title, {{ year_pattern }}, 1) as integer) as year
    from {{ source('movielens', 'movies') }}
),

with_aliases as (
    select
        *,
        regexp_replace(title_without_year, '(\s+\(([^()]|\([^()]*\))+\))+$', '') as main_title,
        regexp_extract_all(title_without_year[length(main_title) + 1:], {{ alias_pattern }}, 1)
            as aliases
    from with_year
)

select
    movie_id as item_id,
    {{ move_article_to_front('trim(main_title)') }} as title,
    list_transform(aliases, lambda alias: {{ move_article_to_front('trim(alias)') }})
        as other_titles,
    year,
    {% set genre_list -%}
    coalesce(split(replace(genres, 'Children''s', 'Children'), '|'), [
        {%- for genre in genre_flags %}
        case when {{ genre | lower | replace('-', '_') }} = '1' then '{{ genre }}' end
        {{- ',' if not loop.last }}
        {%- endfor %}
    ])
    {%- endset -%}
    {{ clean_names(genre_list, exclude="'(no genres listed)'") }} as genres
from with_aliases
