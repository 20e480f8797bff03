{# Ordered thresholds. The first is a coefficient, and positive gaps lead to the others. #}
{% macro data(name) %}
int gap_count, first_gap, first_threshold;
array[gap_count] int threshold_prior_kind;
array[gap_count, 3] real threshold_prior_arguments;
{% endmacro %}

{% macro model(name) %}
vector[gap_count + 1] {{ name }};
{{ name }}[1] = 0;
for (t in 1:gap_count) {
  {{ name }}[t + 1] = {{ name }}[t] + scalars[first_gap + t - 1];
  total += log_prior(coefficients[first_threshold] + {{ name }}[t + 1], threshold_prior_kind[t], threshold_prior_arguments[t]);
}
{% endmacro %}
