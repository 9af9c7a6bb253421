models:
  - name: stg_anime__ratings
    description: One row for each rating row. Status 6 of animelist.csv means planned, not seen.
  - name: stg_anime__items
    description: One row for each title, with its series and its site-wide histogram.

unit_tests:
  - name: test_anime_series_positions
    model: stg_anime__items
    given:
      - input: source('anime', 'titles')
        rows:
          - {anime_id: 1, name: Tide &amp; Moon, type: TV, aired: "Apr 3, 2001", members: "90"}
          - {anime_id: 2, name: Tide &amp; Moon OVA, type: OVA, aired: "2002", members: "20"}
          - {anime_id: 3, name: Tide &amp; Moon 2nd Season, type: TV, aired: "2003", members: "70"}
          - {anime_id: 4, name: Tidewater, type: TV, aired: Unknown, members: "5"}
    expect:
      rows:
        - {item_id: 1, series: Tide & Moon, series_position: 1}
        - {item_id: 2, series: Tide & Moon, series_position: 1.5}
        - {item_id: 3, series: Tide & Moon, series_position: 2}
        - {item_id: 4, series: null, series_position: null}
