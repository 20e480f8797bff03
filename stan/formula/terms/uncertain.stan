{# Coefficients times latent values, less what their stand-ins have added already. #}
{% macro data(n) %}
int uncertain_count_{{ n }}, uncertain_columns_{{ n }}, uncertain_depth_{{ n }};
matrix[uncertain_columns_{{ n }}, K] uncertain_weights_{{ n }};
array[uncertain_count_{{ n }}] int uncertain_column_{{ n }};
array[uncertain_depth_{{ n }}, uncertain_count_{{ n }}] int uncertain_pick_{{ n }};
array[uncertain_depth_{{ n }}, uncertain_count_{{ n }}] real uncertain_origin_{{ n }};
vector[uncertain_count_{{ n }}] uncertain_stand_in_{{ n }};
{% endmacro %}

{% macro functions() %}
// Each shift multiplies the values that it picks. A pick of 0 is no factor.
vector uncertain_shifts(vector b, vector latent, data array[] int column, data array[,] int pick,
                        data array[,] real origin, data vector stand_in) {
  vector[size(column)] found;
  for (i in 1:size(column)) {
    real value = pick[1, i] ? latent[pick[1, i]] - origin[1, i] : 1;
    for (k in 2:size(pick)) if (pick[k, i]) value *= latent[pick[k, i]] - origin[k, i];
    found[i] = b[column[i]] * (value - stand_in[i]);
  }
  return found;
}
{% endmacro %}

{% macro shifts(n) -%}
uncertain_shifts(uncertain_weights_{{ n }} * coefficients, latent, uncertain_column_{{ n }}, uncertain_pick_{{ n }}, uncertain_origin_{{ n }}, uncertain_stand_in_{{ n }})
{%- endmacro %}
