{{ config(materialized='view') }}

{%- set seen = get_active_relation({'own': ref('stg_custom__seen')}) %}

select user_id, item_id
from {{ ref('int_validated_ratings') }}
where reason = 'unrated'
{% if seen %}
union all
select user_id, item_id from {{ seen }}
{% endif %}
