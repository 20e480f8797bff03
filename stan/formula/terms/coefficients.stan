{# The coefficients of all linear predictors. Every program has this piece, once. #}
{% macro data() %}
int K;
array[K] int coefficient_prior_kind;
array[K, 3] real coefficient_prior_arguments;
array[K] int coefficient_bounds;  // how many it has: none, a lower one, or both
vector[K] coefficient_low, coefficient_high, edge_width;
vector[K] coefficient_centre, data_share;
matrix[K, K + R + 1] coefficient_map;  // a rotation, and a shift with the group effects
{% endmacro %}

{% macro transformed() %}
vector[K] coefficients;
for (k in 1:K) {
  real narrowing = inv_sqrt(1 + data_share[k] * (info_ratio - 1));
  coefficients[k] = narrowing * raw_coefficients[k];
  log_volume += log(narrowing);
}
coefficients = coefficient_map * append_row(coefficients, effects);
for (k in 1:K) {
  coefficients[k] += coefficient_centre[k];
  // A bounded coefficient is left as it is far from its bounds, and squeezed in near them.
  if (coefficient_bounds[k]) {
    real above_low = (coefficients[k] - coefficient_low[k]) / edge_width[k];
    coefficients[k] = coefficient_low[k] + edge_width[k] * log1p_exp(above_low);
    log_volume -= log1p_exp(-above_low);
    if (coefficient_bounds[k] == 2) {
      real above_high = above_low - (coefficient_high[k] - coefficient_low[k]) / edge_width[k];
      coefficients[k] -= edge_width[k] * log1p_exp(above_high);
      log_volume -= log1p_exp(above_high);
    }
  }
}
{% endmacro %}

{% macro model() %}
for (k in 1:K)
  total += log_prior(coefficients[k], coefficient_prior_kind[k], coefficient_prior_arguments[k]);
{% endmacro %}
