{%- set modulus = var('hash_modulus') -%}
{%- set test_fraction = 0.1 -%}

with ratings as not materialized (
    select
        dataset,
        row_number,
        user_index,
        item_index,
        case
            when {{ get_dataset_column('has_timestamps') }}
                then coalesce(epoch_ms(rated_at), -1e18::bigint)
            when {{ get_dataset_column('has_order') }} then row_number
        end as sort_key
    from {{ ref('ratings') }}
),

time_cutoff as (
    select quantile_disc(sort_key, {{ 1 - test_fraction }}) as max_train_key from ratings
),

-- The first fifth of an item's ratings are training rows, and the next 100 are test rows.
top_100 as (
    select
        row_number,
        row_number() over (partition by item_index order by sort_key, row_number)
            - items.n_ratings // 5 as test_position
    from ratings
    inner join {{ ref('item_stats') }} as items using (item_index)
    where items.is_top_100
    qualify test_position <= 100
)

select
    dataset,
    row_number,
    user_index,
    item_index,
    -- A universal hash of the user and the item, so the assignment is independent of other rows.
    if(
        (users.hash_low * items.hash_low + users.hash_high + items.hash_high) % {{ modulus }}
            < {{ (test_fraction * modulus) | int }},
        'test',
        'train'
    ) as random_split,
    case
        when sort_key > max_train_key then 'test'
        when sort_key is not null then 'train'
    end as time_split,
    if(users.hash_high / {{ modulus }} < {{ test_fraction }}, 'test', 'train') as user_split,
    case
        when test_position > 0 then 'test'
        when test_position <= 0 then 'train'
    end as top_100_split
from ratings
cross join time_cutoff
inner join {{ ref('int_users') }} as users using (user_index)
inner join {{ ref('int_items') }} as items using (item_index)
left join top_100 using (row_number)
