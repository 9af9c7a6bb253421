-- Shelves join on goodreads_book_id, not book_id. A duplicate (book, tag) pair is not summed.
select
    books.book_id as item_id,
    'shelf' as kind,
    tags.tag_name as tag,
    max(book_tags.count)::double as value
from {{ source('goodbooks', 'book_tags') }} as book_tags
inner join {{ source('goodbooks', 'books') }} as books using (goodreads_book_id)
inner join {{ source('goodbooks', 'tags') }} as tags using (tag_id)
where book_tags.count > 0 and tags.tag_name is not null
group by all
