sources:
  - name: custom
    schema: raw
    description: The tables registered with `starwise add`. Only ratings is required; an absent table is empty.
    tables:
      - name: ratings
        identifier: own_ratings
        description: The ratings as text, with the parsed rating and time.
      - name: items
        identifier: own_items
        description: The item table.
      - name: tags
        identifier: own_tags
        description: The item tags.
      - name: seen
        identifier: own_seen
        description: The (user, item) pairs that were seen and not rated.
