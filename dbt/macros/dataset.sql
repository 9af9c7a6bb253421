{# A scalar subquery for the column `name` of raw.dataset. #}
{% macro get_setting(name) -%}
    (select {{ name }} from {{ source('raw', 'dataset') }})
{%- endmacro %}

{# A scalar subquery for the column `name` of marts.datasets, for use in the other marts. #}
{% macro get_dataset_column(name) -%}
    (select {{ name }} from {{ ref('datasets') }})
{%- endmacro %}

{# One row for each level of `dataset`.scale, with the columns level and rating. #}
{% macro select_scale_levels(dataset) -%}
    select (generate_subscripts(scale, 1) - 1)::tinyint as level, unnest(scale) as rating
    from {{ dataset }}
{%- endmacro %}

{# Returns the entry of `relations` whose key is raw.dataset.source, or none if it has no such key.

   A database holds one source. The caller depends on every source's relation, so the lineage is
   complete, but its SQL reads one and keeps that source's id types. Without raw.dataset, as in
   `dbt docs generate`, the first entry is returned. #}
{% macro get_active_relation(relations) %}
    {% set dataset = source('raw', 'dataset') %}
    {% if execute and load_relation(dataset) %}
        {{ return(relations.get(run_query('select source from ' ~ dataset)[0][0])) }}
    {% endif %}
    {{ return(relations.values() | first) }}
{% endmacro %}
