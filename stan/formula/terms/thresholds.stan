{# Ordered thresholds. The first is a coefficient, and positive gaps lead to the others. #}
{% macro data(name) %}
int count_{{ name }}, first_scalar_{{ name }}, coefficient_of_{{ name }};
array[count_{{ name }}] int prior_kind_{{ name }};
array[count_{{ name }}, 3] real prior_arguments_{{ name }};
{% endmacro %}

{% macro model(name) %}
vector[count_{{ name }} + 1] {{ name }};
{{ name }}[1] = 0;
for (t in 1:count_{{ name }}) {
  {{ name }}[t + 1] = {{ name }}[t] + scalars[first_scalar_{{ name }} + t - 1];
  total += log_prior(coefficients[coefficient_of_{{ name }}] + {{ name }}[t + 1], prior_kind_{{ name }}[t], prior_arguments_{{ name }}[t]);
}
{% endmacro %}
