{# Fails unless the aggregate `expression` over the model equals the row count of `to`. #}
{% test equal_row_count(model, to, expression='count(*)') %}
with counts as (
    select
        (select {{ expression }} from {{ model }}) as actual_count,
        (select count(*) from {{ to }}) as expected_count
)

select * from counts where actual_count <> expected_count
{% endtest %}
