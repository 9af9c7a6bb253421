{# Fails for each duplicated combination of `columns`. The values of `detail_column` are listed. #}
{% test unique_combination(model, columns, detail_column=none) %}
select
    {{ columns | join(', ') }},
    {% if detail_column -%}
    list({{ detail_column }} order by {{ detail_column }}) as {{ detail_column }},
    {% endif -%}
    count(*) as n_rows
from {{ model }}
group by {{ columns | join(', ') }}
having count(*) > 1
{% endtest %}
