{# Fails for each row whose `column_name` is outside [min_value, max_value]. #}
{% test accepted_range(model, column_name, min_value, max_value) %}
select * from {{ model }} where {{ column_name }} not between {{ min_value }} and {{ max_value }}
{% endtest %}
