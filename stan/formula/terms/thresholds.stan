{# The first threshold is a coefficient. Each other is a step from it, or if they rise, from the last. #}
{% macro data(name) %}
int count_{{ name }}, rising_{{ name }}, first_scalar_{{ name }}, coefficient_of_{{ name }};
array[count_{{ name }}] int prior_kind_{{ name }};
array[count_{{ name }}, 3] real prior_arguments_{{ name }};
{% endmacro %}

{% macro model(name) %}
vector[count_{{ name }} + 1] {{ name }};
{{ name }}[1] = 0;
for (t in 1:count_{{ name }}) {
  {{ name }}[t + 1] = {{ name }}[rising_{{ name }} ? t : 1] + scalars[first_scalar_{{ name }} + t - 1];
  total += log_prior(coefficients[coefficient_of_{{ name }}] + {{ name }}[t + 1], prior_kind_{{ name }}[t], prior_arguments_{{ name }}[t]);
}
{% endmacro %}
