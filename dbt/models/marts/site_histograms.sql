select
    dataset,
    item_id_text as item_id,
    item_index,
    (generate_subscripts(site_histogram, 1) - 1)::tinyint as level,
    unnest(scale) as rating,
    coalesce(unnest(site_histogram), 0) as n
from {{ ref('int_items') }}
cross join {{ ref('datasets') }}
where list_sum(site_histogram) > 0
order by item_index, level
