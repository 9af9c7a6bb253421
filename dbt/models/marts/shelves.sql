select
    dataset,
    tag,
    count(*) as n_items,
    sum(count)::bigint as total,
    (row_number() over (order by sum(count) desc, tag))::integer as shelf_rank
from {{ ref('shelf_counts') }}
group by dataset, tag
order by shelf_rank
