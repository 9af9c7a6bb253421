with statistics as ({{ summarize_ratings('user_index') }})

select
    {{ get_dataset_column('dataset') }} as dataset,
    user_id_text as user_id,
    user_index,
    coalesce(n_ratings, 0) as n_ratings,
    mean_rating,
    sd_rating,
    liked_share,
    coalesce(n_seen, 0) as n_seen,
    hash_high / {{ var('hash_modulus') }} as lottery
from {{ ref('int_users') }}
left join statistics using (user_index)
order by user_index
