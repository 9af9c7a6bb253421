select
    rowid + 1 as row_number,
    user_id,
    movie_id as item_id,
    rating,
    make_timestamp(case when "timestamp" between 0 and 1e11 then "timestamp" end * 1000000)
        as rated_at
from {{ source('movielens', 'ratings') }}
