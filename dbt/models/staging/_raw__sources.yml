sources:
  - name: raw
    description: The tables that the loader writes for every source.
    tables:
      - name: dataset
        description: One row of settings for the dataset being built, including its source and scale.
      - name: malformed_lines
        description: One row for each line that could not be parsed, with its file and the reason.
