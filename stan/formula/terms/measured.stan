{# A predictor measured with error. Its true values are sampled given the measurements. #}
{% macro data(n) %}
int measured_count_{{ n }}, first_true_{{ n }}, last_true_{{ n }};
int scalar_of_mean_{{ n }};
vector[measured_count_{{ n }}] measured_{{ n }}, error_{{ n }};
{% endmacro %}

{% macro transformed(n) %}
{
  real true_mean = scalars[scalar_of_mean_{{ n }}];
  real true_sd = scalars[scalar_of_mean_{{ n }} + 1];
  vector[measured_count_{{ n }}] raw = raw_latent[first_true_{{ n }}:last_true_{{ n }}];
  vector[measured_count_{{ n }}] total_variance = square(true_sd) + square(error_{{ n }});
  latent[first_true_{{ n }}:last_true_{{ n }}] = true_mean
      + square(true_sd) * (measured_{{ n }} - true_mean) ./ total_variance
      + true_sd * error_{{ n }} .* raw ./ sqrt(total_variance);
  log_volume += std_normal_lpdf(raw) + normal_lpdf(measured_{{ n }} | true_mean, sqrt(total_variance));
}
{% endmacro %}
