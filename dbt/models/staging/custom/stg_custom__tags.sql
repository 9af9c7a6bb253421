select
    item_id,
    'user_tag' as kind,
    lower(tag) as tag,
    sum(if(weight is null, 1, weight_value)::decimal(30, 9))::double as value
from {{ source('custom', 'tags') }}
where item_id is not null and tag is not null and not has_rounded_id
group by all
having value > 0
