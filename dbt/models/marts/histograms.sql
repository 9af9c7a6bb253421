with counts as materialized (
    select item_index, level, count(*) as n
    from {{ ref('ratings') }}
    group by all
),

levels as ({{ select_scale_levels(ref('datasets')) }}),

rated_items as (
    select dataset, item_id, item_index
    from {{ ref('items') }}
    semi join counts using (item_index)
)

select dataset, item_id, item_index, level, rating, coalesce(n, 0) as n
from rated_items
cross join levels
left join counts using (item_index, level)
order by item_index, level
