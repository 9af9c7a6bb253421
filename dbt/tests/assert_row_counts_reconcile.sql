{%- set raw_ratings = get_active_relation({
    'anime': source('anime', 'ratings'),
    'goodbooks': source('goodbooks', 'ratings'),
    'goodreads': source('goodreads', 'ratings'),
    'movielens': source('movielens', 'ratings'),
    'own': source('custom', 'ratings'),
}) -%}

with counts as (
    select
        (select count(*) from {{ raw_ratings }}) as n_parsed,
        (
            select count(*) from {{ source('raw', 'malformed_lines') }}
            where ends_with(loaded_into, '_ratings')
        ) as n_malformed,
        (select count(*) from {{ ref('ratings') }}) as n_kept,
        (select count(*) from {{ ref('rejected_ratings') }}) as n_rejected
)

select * from counts where n_parsed + n_malformed <> n_kept + n_rejected
