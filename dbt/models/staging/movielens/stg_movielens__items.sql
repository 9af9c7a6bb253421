{%- set numeral_pattern = '(?:[2-9]|II|III|IV|V|VI|VII|VIII|IX)' -%}
{%- set sequel_suffix = '(?:[,:]?(?: -)? (?:Part|Vol\\.?|Volume|Chapter) (?:\\d|[IVX]+|One|Two|Three)\\b.*'
    ~ '| ' ~ numeral_pattern ~ '(?:$|:.*| - .*)|: .*| and the .*'
    ~ '| (?:Returns|Reloaded|Revolutions|Resurrections?|Rises|Strikes Back|Forever))$' -%}

-- The source names no series, so movies are grouped by stem: the title without a sequel suffix.
with movies as materialized (
    select * from {{ ref('stg_movielens__movies') }}
),

stems as (
    select
        item_id,
        year,
        genres,
        regexp_replace(title, '{{ sequel_suffix }}', '') as stem,
        regexp_replace(lower(stem), '^(the|an?) |[^\pL\pN]', '', 'g') as stem_key,
        stem <> title as has_suffix,
        regexp_extract(
            title[length(stem) + 1:],
            '^\W*(?:(?:Part|Vol\.?|Volume|Chapter) )?({{ numeral_pattern }})\b',
            1
        ) as numeral,
        coalesce(
            try_cast(numeral as integer),
            list_position(['I', 'II', 'III', 'IV', 'V', 'VI', 'VII', 'VIII', 'IX'], numeral)
        ) as number
    from movies
    -- Excludes false sequels such as "Beauty and the Beast" and "George Carlin: Back in Town".
    where year is not null
        and stem_key <> ''
        and not (title like stem || ' and the %' and stem not like '% %')
        and (number is not null or not has_suffix or not (
            list_contains(genres, 'Documentary') or genres in (['Comedy'], [])
        ))
),

first_sequels as (
    select distinct on (stem_key) stem_key, year, genres, number
    from stems
    where has_suffix
    order by stem_key, year, item_id
),

-- Of the movies without a suffix, the latest before the first sequel is the original. The others
-- are separate versions, outside the series.
series_members as (
    select stems.*
    from stems
    inner join first_sequels using (stem_key)
    where list_has_any(stems.genres, first_sequels.genres)
        and (
            stems.number is not null
            or ('Animation' in stems.genres) = ('Animation' in first_sequels.genres)
        )
        and (
            has_suffix
            or first_sequels.year - stems.year
                between 0 and if(first_sequels.number is null, 15, 40)
        )
    qualify has_suffix or 1 = row_number() over (
        partition by stem_key, has_suffix order by stems.year desc, item_id
    )
),

-- An unnumbered movie after a gap of more than 20 years is a reboot, and restarts the positions.
sequenced as (
    select
        *,
        row_number() over release_order as release_rank,
        first(stem) over release_order as series,
        number is null and year - lag(year) over release_order > 20 as is_reboot
    from series_members
    window release_order as (partition by stem_key order by has_suffix, year, number, item_id)
    qualify count(*) over (partition by stem_key) > 1 and coalesce(number <= release_rank + 3, true)
),

series as (
    select
        item_id,
        series,
        coalesce(number, least(
            1 + release_rank
                - coalesce(max(release_rank) filter (is_reboot) over preceding_entries, 1),
            -- An unnumbered movie between two numbered ones is a side story.
            min(number) over following_entries - 0.5
        ))::double as series_position
    from sequenced
    window
        preceding_entries as (partition by stem_key order by release_rank),
        following_entries as (partition by stem_key order by release_rank desc)
    qualify count(*) over (partition by stem_key) > 1
)

select
    movies.*,
    series.series,
    series.series_position,
    {{ parse_integer('links.imdb_id') }} as imdb_id,
    {{ parse_integer('links.tmdb_id') }} as tmdb_id
from movies
left join series using (item_id)
left join {{ source('movielens', 'links') }} as links on movies.item_id = links.movie_id
