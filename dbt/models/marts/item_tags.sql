{%- set source_tags = get_active_relation({
    'goodbooks': ref('stg_goodbooks__tags'),
    'goodreads': ref('stg_goodreads__tags'),
    'movielens': ref('stg_movielens__tags'),
    'own': ref('stg_custom__tags'),
}) -%}

with tags as (
    select item_id_text, item_index, 'genre' as kind, unnest(genres) as tag, 1::double as value
    from {{ ref('int_items') }}
    {% if source_tags %}
    union all

    select item_id_text, item_index, kind, tag, value
    from {{ source_tags }}
    inner join {{ ref('int_items') }} using (item_id)
    {% endif %}
)

select
    {{ get_dataset_column('dataset') }} as dataset,
    item_id_text as item_id,
    item_index,
    kind,
    tag,
    value
from tags
