select
    rowid + 1 as row_number,
    user_id,
    item_id,
    rating_value as rating,
    rating as rating_text,
    rated_at,
    case
        when is_totals_row then 'totals row'
        when has_rounded_id then 'id destroyed by a spreadsheet'
        when rating is not null and rating_value is null then 'rating is not a number'
        when time is not null and rated_at is null then 'unreadable time'
    end as problem,
    case when problem = 'unreadable time' then time end as detail
from {{ source('custom', 'ratings') }}
