-- Every edition repeats its work's shelves, so they are not summed.
with edition_shelves as (
    select item_id, unnest(shelves) as shelf
    from {{ ref('stg_goodreads__editions') }}
)

select item_id, 'shelf' as kind, shelf.name as tag, max(shelf.count)::double as value
from edition_shelves
where shelf.count > 0 and shelf.name <> ''
group by all
