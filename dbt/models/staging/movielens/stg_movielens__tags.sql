select movie_id as item_id, 'genome' as kind, tag, relevance as value
from {{ source('movielens', 'genome_scores') }}
inner join {{ source('movielens', 'genome_tags') }} using (tag_id)
where relevance is not null

union all

select movie_id, 'user_tag', lower(tag), count(distinct user_id)
from {{ source('movielens', 'tags') }}
where tag is not null
group by all
