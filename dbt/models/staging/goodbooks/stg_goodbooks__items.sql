with shelves as materialized (
    select * from {{ ref('stg_goodbooks__tags') }}
),

genres as ({{ select_book_genres('shelves') }}),

adult as ({{ select_adult_books('shelves') }})

select
    book_id as item_id,
    trim(title) as title,
    {{ clean_names('[original_title]', exclude='title') }} as other_titles,
    authors as creator,
    {{ parse_integer('year') }} as year,
    genres.genres,
    {{ parse_book_series('title') }},
    book_id in (from adult) as is_adult,
    list_sort(list_distinct([goodreads_book_id, {{ parse_integer('best_book_id', 'bigint') }}]))
        as goodreads_ids,
    {{ normalize_isbn('isbn') }} as isbn,
    {{ parse_integer('ratings_count', 'bigint') }} as site_ratings_count,
    [
        {%- for stars in range(1, 6) %}
        {{ parse_integer('ratings_' ~ stars, 'bigint') }}{{ ',' if not loop.last }}
        {%- endfor %}
    ] as site_histogram
from {{ source('goodbooks', 'books') }} as books
left join genres on books.book_id = genres.item_id
