models:
  - name: stg_custom__ratings
    description: One row for each rating row, with any parsing problem.
  - name: stg_custom__items
    description: One row for each item of the item table.
  - name: stg_custom__tags
    description: One row for each item and tag. Without weights, each row counts 1.
  - name: stg_custom__seen
    description: One row for each valid row of the table of seen items.

unit_tests:
  - name: test_last_row_per_text_id_is_kept
    model: stg_custom__items
    given:
      - input: source('custom', 'items')
        rows:
          - {row_number: 1, item_id: "007", title: Draft, year: "1900", has_rounded_id: false}
          - {row_number: 2, item_id: "007", title: Agent, year: "1962", has_rounded_id: false}
          - {row_number: 3, item_id: "7", title: Seven, year: "1995-09-22", has_rounded_id: false}
    expect:
      rows:
        - {item_id: "007", year: 1962}
        - {item_id: "7", year: 1995}
