with items as (
    select stats.item_id, stats.n_ratings, items.is_cataloged
    from {{ ref('item_stats') }} as stats
    inner join {{ ref('int_items') }} as items using (item_index)
),

totals as (
    select
        bool_or(is_cataloged) as has_catalog,
        sum(n_ratings) filter (not is_cataloged) / sum(n_ratings) as uncataloged_fraction
    from items
)

select item_id, n_ratings
from items
cross join totals
where not is_cataloged
    and has_catalog
    and uncataloged_fraction > {{ get_setting('max_uncataloged_fraction') }}
