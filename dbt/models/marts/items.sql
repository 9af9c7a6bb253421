select
    {{ get_dataset_column('dataset') }} as dataset,
    item_id_text as item_id,
    item_index,
    coalesce(nullif(title, ''), item_id_text) as title,
    coalesce(other_titles, []) as other_titles,
    creator,
    year,
    coalesce(genres, []) as genres,
    series,
    case when series is not null and is_box_set is not true then series_position end
        as series_position,
    coalesce(is_box_set, false) as is_box_set,
    coalesce(is_adult, false) as is_adult,
    coalesce(goodreads_ids, []) as goodreads_ids,
    isbn,
    imdb_id,
    tmdb_id,
    mal_id,
    site_ratings_count
from {{ ref('int_items') }}
order by item_index
