{%- set sequel_suffix = '(?i)(?:: | - | \\(| (?:the )?(?:Movie|OVA|ONA|Specials?|Recaps?|Picture Drama|Season|Part \\d)\\b'
    ~ '| (?:\\d(?:st|nd|rd|th)|Second|Third|Final) (?:Season|Stage|Series)| R2\\b| [1I]: '
    ~ '| (?:[02-9]|II|III|IV)(?:$|:| - | (?:OVA|Specials?|Recaps?|Movie)\\b)).*$' -%}

with titles as (
    select
        anime_id as item_id,
        {{ unescape_html('name') }} as title,
        [nullif(english_name, 'Unknown'), nullif(japanese_name, 'Unknown')] as other_titles,
        nullif(studios, 'Unknown') as creator,
        try_cast(regexp_extract(aired, '\d{4}') as integer) as year,
        {{ clean_names("split(genres, ',')", exclude="'Unknown'") }} as genres,
        age_rating,
        type,
        {{ parse_integer('members') }} as members,
        -- The source writes a count of 0 as Unknown.
        [
            {%- for stars in range(1, 11) %}
            coalesce({{ parse_integer('score_' ~ stars, 'bigint') }}, 0){{ ',' if not loop.last }}
            {%- endfor %}
        ] as site_histogram
    from {{ source('anime', 'titles') }}
),

-- The source names no series, so titles are grouped by stem: the title without a sequel suffix.
tokenized as (
    select
        *,
        regexp_replace(title, '{{ sequel_suffix }}', '') as stem,
        regexp_extract_all(lower(stem), '[\pL\pN]+') as words,
        array_to_string(words, '') as title_key
    from titles
),

prefixes as (
    select title_key, item_id, genres, array_to_string(words[:n_words], '') as prefix
    from tokenized, range(1, len(words)) as lengths (n_words)
    where type = 'TV'
),

-- "Noragami Aragoto" has no sequel suffix, but extends an earlier TV title and shares its genres.
extensions as (
    select prefixes.title_key, arg_min(prefix, length(prefix)) as parent_key
    from prefixes
    inner join tokenized as parents on prefix = parents.title_key
    where parents.type = 'TV'
        and parents.stem = parents.title
        and parents.item_id < prefixes.item_id
        and len(list_intersect(parents.genres, prefixes.genres))
            >= greatest(2, 0.7 * len(parents.genres), 0.7 * len(prefixes.genres))
    group by prefixes.title_key
),

stems as (
    select tokenized.*, coalesce(parent_key, title_key) as stem_key
    from tokenized
    left join extensions using (title_key)
),

first_entries as (
    select distinct on (stem_key) stem_key, item_id, stem, type, members
    from stems
    where stem_key <> ''
    qualify count(*) over (partition by stem_key) > 1
    order by
        stem_key, type = 'TV' desc, type = 'Movie' desc, year nulls last, stem <> title, item_id
),

-- A later title with more members than the first entry is a remake, and also an entry point.
classified as (
    select
        stems.item_id,
        stem_key,
        stems.year,
        first_entries.stem as series,
        stems.item_id = first_entries.item_id
            or coalesce(stems.members > first_entries.members, false) as is_entry_point,
        not is_entry_point and coalesce(
            stems.type = first_entries.type and stems.members >= 0.1 * first_entries.members, false
        ) as is_sequel
    from stems
    inner join first_entries using (stem_key)
),

series as (
    select
        item_id,
        series,
        case
            when is_entry_point then 1
            else 1 + if(is_sequel, 0, 0.5) + count(*) filter (is_sequel) over (
                partition by stem_key order by year nulls last, item_id
            )
        end::double as series_position
    from classified
)

select
    item_id,
    title,
    {{ clean_names('other_titles', exclude='title') }} as other_titles,
    creator,
    year,
    genres,
    series,
    series_position,
    list_contains(genres, 'Hentai') or coalesce(age_rating like 'Rx%', false) as is_adult,
    item_id::integer as mal_id,
    nullif(list_sum(site_histogram), 0)::bigint as site_ratings_count,
    site_histogram
from titles
left join series using (item_id)
