{# The values that a response lacks. Their density is the family's, in rows that they shift. #}
{% macro data(n) %}
int missing_count_{{ n }}, first_missing_{{ n }}, is_logged_{{ n }};
vector[missing_count_{{ n }}] gap_stand_in_{{ n }}, gap_centre_{{ n }};
real gap_spread_{{ n }};
{% endmacro %}

{% macro on_link_scale(n) -%}
(gap_centre_{{ n }} + gap_spread_{{ n }} * segment(raw_latent, first_missing_{{ n }}, missing_count_{{ n }}))
{%- endmacro %}

{% macro transformed(n) %}
if (missing_count_{{ n }}) {
  vector[missing_count_{{ n }}] values = {{ on_link_scale(n) }};
  if (is_logged_{{ n }}) values = exp(values);
  latent[first_missing_{{ n }}:(first_missing_{{ n }} + missing_count_{{ n }} - 1)] = values;
}
{% endmacro %}

{% macro shifts(n) -%}
append_row(0, gap_stand_in_{{ n }} - {{ on_link_scale(n) }})
{%- endmacro %}
