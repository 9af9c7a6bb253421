with statistics as ({{ summarize_ratings('item_index') }})

select
    dataset,
    item_id,
    item_index,
    coalesce(n_ratings, 0) as n_ratings,
    mean_rating,
    sd_rating,
    liked_share,
    coalesce(n_seen, 0) as n_seen,
    statistics.n_ratings is not null and 100 >= row_number() over (
        order by
            statistics.n_ratings is null,
            site_ratings_count desc nulls last,
            statistics.n_ratings desc,
            item_index
    ) as is_top_100
from {{ ref('items') }}
left join statistics using (item_index)
order by item_index
