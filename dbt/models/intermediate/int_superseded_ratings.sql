-- Duplicate (user, item) pairs are rare, so they are found first and only their rows are sorted.
with valid as not materialized (
    select * from {{ ref('int_validated_ratings') }} where reason is null
),

duplicate_pairs as (
    select user_id, item_id
    from valid
    group by user_id, item_id
    having count(*) > 1
)

select row_number, user_id, item_id, rating_text
from valid
semi join duplicate_pairs using (user_id, item_id)
qualify 1 < row_number() over (
    partition by user_id, item_id order by rated_at desc nulls last, row_number desc
)
