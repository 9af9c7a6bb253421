{# `text` as an integer of `type`, or null. Accepts "2008.0". #}
{% macro parse_integer(text, type='integer') -%}
    try_cast(try_cast({{ text }} as double) as {{ type }})
{%- endmacro %}

{# The list `names`, trimmed, deduplicated and sorted, without blanks and the value `exclude`. #}
{% macro clean_names(names, exclude="''") -%}
    list_sort(list_distinct(list_filter(
        list_transform(coalesce({{ names }}, []::text[]), lambda name: trim(name)),
        lambda name: name <> '' and name <> {{ exclude }}
    )))
{%- endmacro %}

{# `text` as an ISBN-10, or null. Restores the leading zeros that spreadsheets drop. #}
{% macro normalize_isbn(text) -%}
    case
        when regexp_full_match({{ text }}, '\d{6,9}[\dXx]') then lpad(upper({{ text }}), 10, '0')
    end
{%- endmacro %}

{# `text` with the five HTML entities of the anime titles decoded. #}
{% macro unescape_html(text) -%}
    replace(replace(replace(replace(replace(
        {{ text }}, '&#039;', ''''), '&quot;', '"'), '&gt;', '>'), '&lt;', '<'), '&amp;', '&')
{%- endmacro %}

{# Rewrites "Matrix, The" as "The Matrix". The article may precede or follow a subtitle. #}
{% macro move_article_to_front(title) -%}
    regexp_replace(
        regexp_replace(
            {{ title }},
            '^(.+?), (The|An?|L[ae]s?|Los|El|Il|Lo|Gli|Der|Die|Das|De[nt]?|Une?|Una|Os?)(:.*)?$',
            '\2 \1\3'
        ),
        '^(.+?), (L'')(:.*)?$',
        '\2\1\3'
    )
{%- endmacro %}
