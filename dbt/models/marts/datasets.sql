select dataset, source, release, kind, is_simulated, scale, liked_from, has_order, has_timestamps
from {{ source('raw', 'dataset') }}
