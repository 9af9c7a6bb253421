exposures:
  - name: ranking
    label: Ranking
    type: ml
    description: The ordinal models, their comparison, and the rank intervals in results.item_ranks.
    owner: {name: Starwise}
    depends_on:
      - ref('datasets')
      - ref('items')
      - ref('ratings')
      - ref('site_histograms')
      - ref('splits')
      - ref('user_stats')

  - name: recommender
    label: Recommender
    type: ml
    description: The item embeddings, the recommender, its evaluation, and results.recommendations.
    owner: {name: Starwise}
    depends_on:
      - ref('datasets')
      - ref('item_stats')
      - ref('item_tags')
      - ref('items')
      - ref('ratings')
      - ref('seen')
      - ref('shelf_counts')
      - ref('shelves')
      - ref('splits')
      - ref('user_stats')

  - name: report
    label: Report
    type: analysis
    description: Each run's HTML report.
    owner: {name: Starwise}
    depends_on:
      - ref('datasets')
      - ref('item_stats')
      - ref('items')
      - ref('rejected_ratings')

  - name: site
    label: Site
    type: application
    description: The site that `starwise ui` serves.
    owner: {name: Starwise}
    depends_on:
      - ref('datasets')
      - ref('histograms')
      - ref('item_stats')
      - ref('items')
