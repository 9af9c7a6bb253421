{# A dense index from 0 that orders 2 before 10, whether `id` is an integer or text. #}
{% macro assign_dense_index(id) -%}
    (row_number() over (order by strlen({{ id }}::text), {{ id }}::text) - 1)::integer
{%- endmacro %}

{# A 64-bit hash of the seed, `entity` and `id`. Unlike hash(), it is the same in every version of
   DuckDB. #}
{% macro hash_id(entity, id) -%}
    md5_number_lower(concat({{ get_setting('seed') }}, ':{{ entity }}:', {{ id }}))
{%- endmacro %}

{# The columns hash_low and hash_high: two integers below hash_modulus, from the 64-bit `hash`. #}
{% macro split_hash(hash) -%}
    ({{ hash }} % {{ var('hash_modulus') }})::bigint as hash_low,
    (({{ hash }} >> 32) % {{ var('hash_modulus') }})::bigint as hash_high
{%- endmacro %}
