name: starwise
profile: starwise
require-dbt-version: ">=1.12.0"

flags:
  send_anonymous_usage_stats: false

vars:
  # The prime 2^31 - 1. Products of two hashes below it fit in a bigint.
  hash_modulus: 2147483647

seeds:
  starwise:
    +schema: staging
    +docs: {node_color: "#7a6f9b"}

models:
  starwise:
    staging:
      +schema: staging
      +materialized: view
      # A build selects the models whose tag is the value of raw.dataset.source.
      anime: {+tags: anime}
      custom: {+tags: own}
      goodbooks: {+tags: goodbooks}
      goodreads: {+tags: goodreads}
      movielens: {+tags: movielens}
    intermediate:
      +schema: intermediate
      +materialized: table
      +docs: {node_color: "#5f6f7a"}
    marts:
      +schema: marts
      +materialized: table
      +docs: {node_color: "#a87900"}
      +contract:
        enforced: true
      +persist_docs:
        relation: true
        columns: true
