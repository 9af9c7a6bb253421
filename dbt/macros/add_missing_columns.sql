{# Selects `relation`, with nulls for those of `columns` (name: type) that it lacks. #}
{% macro add_missing_columns(relation, columns) -%}
    select * from {{ relation }}
    union all by name
    select {% for name, type in columns.items() -%}
        null::{{ type }} as {{ name }}{{ ', ' if not loop.last }}
    {%- endfor %}
    where false
{%- endmacro %}
