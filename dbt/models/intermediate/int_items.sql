{%- set items = get_active_relation({
    'anime': ref('stg_anime__items'),
    'goodbooks': ref('stg_goodbooks__items'),
    'goodreads': ref('stg_goodreads__items'),
    'movielens': ref('stg_movielens__items'),
    'own': ref('stg_custom__items'),
}) -%}
{%- set seen = get_active_relation({'own': ref('stg_custom__seen')}) -%}

with catalog as materialized (
    {{ add_missing_columns(items, {
        'other_titles': 'text[]', 'creator': 'text', 'series': 'text', 'series_position': 'double',
        'is_box_set': 'boolean', 'is_adult': 'boolean', 'goodreads_ids': 'bigint[]', 'isbn': 'text',
        'imdb_id': 'integer', 'tmdb_id': 'integer', 'mal_id': 'integer',
        'site_ratings_count': 'bigint', 'site_histogram': 'bigint[]',
    }) }}
),

-- Includes the rated and seen items that the catalog lacks.
item_ids as (
    select item_id from catalog where item_id is not null
    union
    select item_id from {{ ref('int_validated_ratings') }}
    where reason is null or reason = 'unrated'
    {% if seen -%}
    union
    select item_id from {{ seen }}
    {%- endif %}
),

hashed as (
    select item_id, {{ hash_id('item', 'item_id') }} as id_hash from item_ids
)

select
    hashed.item_id,
    hashed.item_id::text as item_id_text,
    {{ assign_dense_index('hashed.item_id') }} as item_index,
    {{ split_hash('id_hash') }},
    catalog.item_id is not null as is_cataloged,
    catalog.* exclude (item_id)
from hashed
left join catalog on hashed.item_id = catalog.item_id
