{# The coefficients of all linear predictors. Every program has this piece, once. #}
{% macro data() %}
int K;
array[K] int coefficient_prior_kind;
array[K, 3] real coefficient_prior_arguments;
array[K] int coefficient_bounds;  // how many it has: none, a lower one, or both
vector[K] coefficient_low, coefficient_high, edge_width;
matrix[K, K] coefficient_rotation;
{% endmacro %}

{# Their stage in stages.stan, where `own` holds their best values, and `info` the data's share. #}
{% macro stage() %}
      vector[K] narrowed;
      for (k in 1:K) {
        real narrowing = inv_sqrt(1 + info[first + k] * (sharpness[noise_kind[first + k]] - 1));
        narrowed[k] = narrowing * raw_coefficients[k];
        log_volume += log(narrowing);
      }
      narrowed = coefficient_rotation * narrowed;
      for (k in 1:K) {
        own[k] += narrowed[k];
        // A bounded coefficient is left as it is far from its bounds, and squeezed in near them.
        if (coefficient_bounds[k]) {
          real above_low = (own[k] - coefficient_low[k]) / edge_width[k];
          own[k] = coefficient_low[k] + edge_width[k] * log1p_exp(above_low);
          log_volume -= log1p_exp(-above_low);
          if (coefficient_bounds[k] == 2) {
            real above_high = above_low - (coefficient_high[k] - coefficient_low[k]) / edge_width[k];
            own[k] -= edge_width[k] * log1p_exp(above_high);
            log_volume -= log1p_exp(above_high);
          }
        }
      }
{% endmacro %}

{% macro model() %}
for (k in 1:K)
  total += log_prior(coefficients[k], coefficient_prior_kind[k], coefficient_prior_arguments[k]);
{% endmacro %}
