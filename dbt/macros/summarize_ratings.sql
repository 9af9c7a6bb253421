{# Rating statistics by `index`, which is user_index or item_index. Sums of integer levels are
   exact, so the result does not depend on the order in which threads add them. #}
{% macro summarize_ratings(index) -%}
    with level_sums as (
        select
            {{ index }},
            count(*) as n,
            sum(level)::double as level_sum,
            sum(level::integer * level)::double as square_sum,
            count(*) filter (rating >= {{ get_dataset_column('liked_from') }}) as n_liked
        from {{ ref('ratings') }}
        group by {{ index }}
    ),

    seen_counts as (
        select {{ index }}, count(*) as n_seen from {{ ref('seen') }} group by {{ index }}
    ),

    scale as (
        select scale[1] as min_rating, scale[2] - scale[1] as step
        from {{ ref('datasets') }}
    )

    select
        {{ index }},
        n as n_ratings,
        min_rating + step * level_sum / n as mean_rating,
        step * sqrt(greatest(square_sum - level_sum * level_sum / n, 0) / nullif(n - 1, 0))
            as sd_rating,
        n_liked / n as liked_share,
        n_seen
    from level_sums
    full join seen_counts using ({{ index }})
    cross join scale
{%- endmacro %}
