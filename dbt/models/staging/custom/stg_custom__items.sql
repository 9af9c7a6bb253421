{%- set true_values = "('true', 't', 'yes', 'y', '1', '1.0')" -%}
{%- set genre_list -%}
    case
        when genres like '[%' and json_valid(genres) then from_json(genres, '["text"]')
        when genres like '[%]' then regexp_split_to_array(trim(genres, '[]'''), '''?, *''?')
        when regexp_matches(genres, '[|;]') then regexp_split_to_array(genres, '[|;]')
        else split(genres, ',')
    end
{%- endset -%}

-- If an item has several rows, the last one is kept.
select distinct on (item_id)
    item_id,
    regexp_replace(title, '\s+', ' ', 'g') as title,
    case
        when creator like '[%' and json_valid(creator)
            then array_to_string(from_json(creator, '["text"]'), ', ')
        else creator
    end as creator,
    coalesce(
        try_cast(regexp_extract(year, '^(-?\d{1,4})([.,]0+)?$', 1) as integer),
        try_cast(regexp_extract(year, '\b\d{4}\b') as integer)
    ) as year,
    {{ clean_names(genre_list, exclude="'(no genres listed)'") }} as genres,
    series,
    try_cast(replace(series_position, ',', '.') as double) as series_position,
    lower(is_box_set) in {{ true_values }} as is_box_set,
    lower(is_adult) in {{ true_values }} as is_adult,
    list_distinct([{{ parse_integer('goodreads_id', 'bigint') }}]) as goodreads_ids,
    coalesce({{ normalize_isbn("replace(isbn, '-', '')") }}, replace(isbn, '-', '')) as isbn,
    {{ parse_integer("ltrim(imdb_id, 't')") }} as imdb_id,
    {{ parse_integer('tmdb_id') }} as tmdb_id,
    {{ parse_integer('mal_id') }} as mal_id
from {{ source('custom', 'items') }}
where item_id is not null
    and not has_rounded_id
    -- Excludes a spreadsheet's totals row.
    and not (lower(item_id) in ('total', 'totals', 'grand total', 'sum') and title is null)
order by item_id, row_number desc
