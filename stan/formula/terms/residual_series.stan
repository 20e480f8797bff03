{# ar() on the residuals: each row's, in units of its sigma, follows from the one before it. #}
{% macro data(n) %}
int scalar_of_ar_{{ n }}, gap_count_{{ n }}, series_rows_{{ n }};
vector[gap_count_{{ n }}] gaps_{{ n }}, rows_at_gap_{{ n }};  // the first gap starts a series
array[series_rows_{{ n }}] int gap_of_{{ n }}, previous_{{ n }};
{% endmacro %}

{% macro likelihood(n, family, y, mu, sigma, nu) %}
{
  real ar = scalars[scalar_of_ar_{{ n }}];
  vector[gap_count_{{ n }}] carry;
  carry[1] = 0;
  for (k in 2:gap_count_{{ n }}) carry[k] = pow(ar, gaps_{{ n }}[k]);
  // One over the innovation's sd across each gap, when that across one step is 1.
  vector[gap_count_{{ n }}] sharpness = sqrt((1 - square(ar)) ./ (1 - square(carry)));
  vector[n] error = ({{ y }} - {{ mu }}) ./ {{ sigma }};
  vector[n] shock = (error - carry[gap_of_{{ n }}] .* error[previous_{{ n }}]) .* sharpness[gap_of_{{ n }}];
  {% if family == "student" %}
  total += student_t_lupdf(shock | {{ nu }}, 0, 1);
  {% else %}
  total -= 0.5 * dot_self(shock);
  {% endif %}
  total += dot_product(rows_at_gap_{{ n }}, log(sharpness)) - n * mean_log({{ sigma }});
}
{% endmacro %}

{% macro functions() %}
real mean_log(real x) {
  return log(x);
}
real mean_log(vector x) {
  return rows(x) ? mean(log(x)) : 0;
}
{% endmacro %}
