with user_ids as (
    select user_id from {{ ref('int_validated_ratings') }} where reason is null
    union
    select user_id from {{ ref('int_seen') }}
),

hashed as (
    select user_id, {{ hash_id('user', 'user_id') }} as id_hash from user_ids
)

select
    user_id,
    user_id::text as user_id_text,
    {{ assign_dense_index('user_id') }} as user_index,
    {{ split_hash('id_hash') }}
from hashed
