sources:
  - name: movielens
    schema: raw
    description: The MovieLens releases. The table of a missing optional file is empty.
    tables:
      - name: ratings
        identifier: movielens_ratings
        description: ratings.csv, ratings.dat or u.data.
      - name: movies
        identifier: movielens_movies
        description: movies.csv, movies.dat or u.item.
      - name: links
        identifier: movielens_links
        description: links.csv.
      - name: tags
        identifier: movielens_tags
        description: tags.csv.
      - name: genome_tags
        identifier: movielens_genome_tags
        description: genome-tags.csv.
      - name: genome_scores
        identifier: movielens_genome_scores
        description: genome-scores.csv.
