models:
  - name: stg_movielens__ratings
    description: One row for each rating row.
  - name: stg_movielens__movies
    description: One row for each movie, with its year and alternative titles parsed from its title.
  - name: stg_movielens__items
    description: One row for each movie, with its inferred series and its IMDb and TMDB ids.
  - name: stg_movielens__tags
    description: One row for each movie and genome tag, and for each movie and user tag.

unit_tests:
  - name: test_movie_title_parsing
    model: stg_movielens__movies
    given:
      - input: source('movielens', 'movies')
        rows:
          - {movie_id: 1, title: "Harbour, The (Port, Le) (1999)"}
          - {movie_id: 2, title: "1984"}
          - {movie_id: 3, title: "(500) Nights (2009)"}
    expect:
      rows:
        - {item_id: 1, title: The Harbour, year: 1999}
        - {item_id: 2, title: "1984", year: null}
        - {item_id: 3, title: (500) Nights, year: 2009}
