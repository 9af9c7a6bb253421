-- Many invalid rows indicate a wrong scale or column, and the valid rows would be a biased sample.
with invalid_rows as not materialized (
    select reason, row_number, line, user_id, item_id, rating, detail
    from {{ ref('rejected_ratings') }}
    where reason not in (
        'unrated', 'not seen yet', 'missing rating', 'replaced by a later rating', 'totals row'
    )
),

counts as (
    select
        (select count(*) from invalid_rows) as n_invalid,
        (select count(*) from {{ ref('ratings') }}) as n_kept
)

select invalid_rows.*
from invalid_rows
cross join counts
where n_invalid > 20
    and n_invalid > {{ get_setting('max_rejected_share') }} * (n_invalid + n_kept)
