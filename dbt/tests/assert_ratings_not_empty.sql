select reason, count(*) as n_rows
from {{ ref('rejected_ratings') }}
where not exists (from {{ ref('ratings') }})
group by reason
