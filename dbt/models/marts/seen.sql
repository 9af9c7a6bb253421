with pairs as (
    select distinct user_id_text, item_id_text, user_index, item_index
    from {{ ref('int_seen') }}
    inner join {{ ref('int_users') }} using (user_id)
    inner join {{ ref('int_items') }} using (item_id)
)

select
    {{ get_dataset_column('dataset') }} as dataset,
    user_id_text as user_id,
    item_id_text as item_id,
    user_index,
    item_index
from pairs
anti join {{ ref('ratings') }} using (user_index, item_index)
