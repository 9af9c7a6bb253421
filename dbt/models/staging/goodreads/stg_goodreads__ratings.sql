with interactions as (
    select
        ratings.rowid + 1 as row_number,
        ratings.* exclude (book_id),
        ratings.book_id as input_book_id,
        case
            when {{ get_setting('release') }} = 'book-graph-csv' then id_map.book_id
            else ratings.book_id
        end as book_id
    from {{ source('goodreads', 'ratings') }} as ratings
    left join {{ source('goodreads', 'id_map') }} as id_map
        on ratings.book_id = id_map.book_id_csv
)

select
    row_number,
    user_id,
    coalesce(editions.item_id, input_book_id::text) as item_id,
    rating,
    try_strptime(date_updated, '%a %b %d %H:%M:%S %z %Y')::timestamp as rated_at,
    lower(is_read) in ('false', '0') as is_planned,
    case when input_book_id is not null and editions.item_id is null then 'unknown book' end
        as problem
from interactions
left join {{ ref('stg_goodreads__editions') }} as editions using (book_id)
