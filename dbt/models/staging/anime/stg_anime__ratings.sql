select
    rowid + 1 as row_number,
    user_id,
    anime_id as item_id,
    rating,
    null::timestamp as rated_at,
    watching_status = 6 as is_planned
from {{ source('anime', 'ratings') }}
