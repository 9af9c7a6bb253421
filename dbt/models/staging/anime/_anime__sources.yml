sources:
  - name: anime
    schema: raw
    description: MyAnimeList ratings, as collected on Kaggle in 2017 and 2020.
    tables:
      - name: ratings
        identifier: anime_ratings
        description: rating_complete.csv, animelist.csv or rating.csv.
      - name: titles
        identifier: anime_titles
        description: anime.csv.
