models:
  - name: stg_goodreads__editions
    description: One row for each edition, with the work that it belongs to as its item.
  - name: stg_goodreads__ratings
    description: One row for each interaction, mapped from its edition to the work.
  - name: stg_goodreads__items
    description: One row for each work.
  - name: stg_goodreads__tags
    description: One row for each work and shelf.

unit_tests:
  - name: test_editions_share_shelf_counts
    model: stg_goodreads__tags
    given:
      - input: ref('stg_goodreads__editions')
        format: sql
        rows: |
          select 'w' as item_id, [{'name': 'poetry', 'count': 10}] as shelves
          union all
          select 'w', [{'name': 'poetry', 'count': 11}]
    expect:
      rows:
        - {item_id: w, tag: poetry, value: 11}
