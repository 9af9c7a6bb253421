with rejected as (
    select
        row_number, user_id::text as user_id, item_id::text as item_id, rating_text, reason, detail
    from {{ ref('int_validated_ratings') }}
    where reason is not null

    union all by name

    select
        row_number,
        user_id::text as user_id,
        item_id::text as item_id,
        rating_text,
        'replaced by a later rating' as reason
    from {{ ref('int_superseded_ratings') }}

    union all by name

    select line, 'malformed line' as reason, concat(file, ': ', problem, ': ', content) as detail
    from {{ source('raw', 'malformed_lines') }}
    where ends_with(loaded_into, '_ratings')
)

select
    {{ get_dataset_column('dataset') }} as dataset,
    row_number::integer as row_number,
    line,
    user_id,
    item_id,
    rating_text as rating,
    reason,
    detail
from rejected
