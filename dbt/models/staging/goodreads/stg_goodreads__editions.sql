{{ config(materialized='table') }}

-- Genre files overlap, so editions are deduplicated. An edition without a work_id is its own item.
select distinct on (book_id)
    book_id,
    coalesce(work_id, 'edition-' || book_id) as item_id,
    title,
    title_without_series,
    isbn,
    from_json(authors, '[{"author_id": "bigint", "role": "text"}]') as authors,
    from_json(popular_shelves, '[{"name": "text", "count": "bigint"}]') as shelves,
    {{ parse_integer('publication_year') }} as year,
    {{ parse_integer('ratings_count', 'bigint') }} as ratings_count
from {{ source('goodreads', 'books') }}
where book_id is not null
order by book_id, rowid
