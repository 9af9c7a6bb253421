{{ config(materialized='view') }}

with levels as ({{ select_scale_levels(source('raw', 'dataset')) }})

select
    input.row_number,
    input.user_id,
    input.item_id,
    levels.rating,
    levels.level,
    input.rated_at,
    coalesce(input.rating_text, input.rating::text) as rating_text,
    input.detail,
    case
        when input.problem = 'totals row' then input.problem
        when input.user_id is null and input.item_id is null and input.rating is null
            then 'malformed line'
        when input.user_id is null then 'missing user'
        when input.item_id is null then 'missing item'
        when input.problem is not null then input.problem
        when input.rating = {{ get_setting('unrated') }}
            then if(input.is_planned, 'not seen yet', 'unrated')
        when input.rating is null then 'missing rating'
        when levels.level is null then 'rating is not on the scale'
    end as reason
from {{ ref('int_ratings') }} as input
left join levels on round(input.rating * 1e4) = round(levels.rating * 1e4)
