select
    {{ get_dataset_column('dataset') }} as dataset,
    users.user_id_text as user_id,
    items.item_id_text as item_id,
    validated.rating,
    users.user_index,
    items.item_index,
    validated.level,
    validated.row_number::integer as row_number,
    validated.rated_at
from {{ ref('int_validated_ratings') }} as validated
anti join {{ ref('int_superseded_ratings') }} using (row_number)
inner join {{ ref('int_users') }} as users using (user_id)
inner join {{ ref('int_items') }} as items using (item_id)
where validated.reason is null
