select user_id, item_id
from {{ source('custom', 'seen') }}
where user_id is not null and item_id is not null and not has_rounded_id
