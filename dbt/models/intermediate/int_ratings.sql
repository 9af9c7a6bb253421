{{ config(materialized='view') }}

{%- set ratings = get_active_relation({
    'anime': ref('stg_anime__ratings'),
    'goodbooks': ref('stg_goodbooks__ratings'),
    'goodreads': ref('stg_goodreads__ratings'),
    'movielens': ref('stg_movielens__ratings'),
    'own': ref('stg_custom__ratings'),
}) %}

{{ add_missing_columns(ratings, {
    'rating_text': 'text', 'is_planned': 'boolean', 'problem': 'text', 'detail': 'text',
}) }}
