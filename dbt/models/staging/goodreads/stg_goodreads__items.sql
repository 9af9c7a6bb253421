-- An item is a work, described by its most rated edition.
with editions as (
    select * from {{ ref('stg_goodreads__editions') }}
),

works as (
    select
        item_id,
        first(book_id order by ratings_count desc nulls last, book_id) as book_id,
        list(title) || list(title_without_series) as titles,
        list(book_id order by book_id) as goodreads_ids,
        min(year) as year,
        sum(ratings_count)::bigint as site_ratings_count
    from editions
    group by item_id
),

credits as (
    select book_id, unnest(authors) as author, generate_subscripts(authors, 1) as author_position
    from editions
    semi join works using (book_id)
),

creators as (
    select book_id, string_agg(authors.name, ', ' order by author_position) as creator
    from credits
    inner join {{ source('goodreads', 'authors') }} as authors
        on credits.author.author_id = authors.author_id
    where author_position = 1 or coalesce(credits.author.role, '') = ''
    group by book_id
),

shelves as materialized (
    select * from {{ ref('stg_goodreads__tags') }}
),

genres as ({{ select_book_genres('shelves') }}),

adult as ({{ select_adult_books('shelves') }})

select
    works.item_id,
    title,
    {{ clean_names('titles', exclude='title') }} as other_titles,
    creator,
    works.year,
    genres.genres,
    {{ parse_book_series('title') }},
    works.item_id in (from adult) as is_adult,
    goodreads_ids,
    {{ normalize_isbn('isbn') }} as isbn,
    site_ratings_count
from works
inner join editions using (book_id)
left join creators using (book_id)
left join genres on works.item_id = genres.item_id
