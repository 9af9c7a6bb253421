select
    rowid + 1 as row_number,
    user_id,
    book_id as item_id,
    rating,
    null::timestamp as rated_at
from {{ source('goodbooks', 'ratings') }}
