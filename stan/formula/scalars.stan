{# Single parameters of any term: sds, the family's constants and the like. #}
{% macro data() %}
int S;
array[S] int scalar_prior_kind;
array[S, 3] real scalar_prior_arguments;
array[S] int scalar_bounds;  // how many it has: none, a lower one, or both
vector[S] scalar_low, scalar_high;
vector[S] scalar_centre, scalar_spread;
int residual;  // which scalar is the residual sd, or 0
real pilot_residual_sd;
{% endmacro %}

{% macro transformed() %}
vector[S] scalars;
for (s in 1:S) {
  real free = scalar_centre[s] + scalar_spread[s] * raw_scalars[s];
  if (scalar_bounds[s] == 0) {
    scalars[s] = free;
  } else if (scalar_bounds[s] == 1) {
    scalars[s] = scalar_low[s] + exp(free);
    log_volume += free;
  } else {
    scalars[s] = scalar_low[s] + (scalar_high[s] - scalar_low[s]) * inv_logit(free);
    log_volume += free - 2 * log1p_exp(free);
  }
}
// The data say more about every location when the residual sd is smaller than the pilot's.
real info_ratio = residual ? square(pilot_residual_sd / scalars[residual]) : 1;
{% endmacro %}

{% macro model() %}
for (s in 1:S) total += log_prior(scalars[s], scalar_prior_kind[s], scalar_prior_arguments[s]);
{% endmacro %}
