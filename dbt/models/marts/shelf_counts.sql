select
    dataset,
    item_id,
    item_index,
    tag,
    value::bigint as count,
    (sum(value::bigint) over (partition by item_index))::bigint as item_total,
    count / item_total as share,
    (row_number() over (partition by item_index order by value desc, tag))::integer as position
from {{ ref('item_tags') }}
where kind = 'shelf'
