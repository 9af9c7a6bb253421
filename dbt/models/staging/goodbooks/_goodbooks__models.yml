models:
  - name: stg_goodbooks__ratings
    description: One row for each rating row.
  - name: stg_goodbooks__items
    description: One row for each book, with its series parsed from its title and its genres from its shelves.
  - name: stg_goodbooks__tags
    description: One row for each book and shelf.

unit_tests:
  - name: test_shelves_join_on_goodreads_id
    model: stg_goodbooks__tags
    given:
      - input: source('goodbooks', 'books')
        rows:
          - {book_id: 1, goodreads_book_id: 2}
          - {book_id: 2, goodreads_book_id: 9}
      - input: source('goodbooks', 'tags')
        rows:
          - {tag_id: 1, tag_name: "007"}
      - input: source('goodbooks', 'book_tags')
        rows:
          - {goodreads_book_id: 2, tag_id: 1, count: 5}
          - {goodreads_book_id: 2, tag_id: 1, count: 3}
          - {goodreads_book_id: 9, tag_id: 1, count: -1}
    expect:
      rows:
        - {item_id: 1, tag: "007", value: 5}
