{# Single parameters of any term, such as sds and the family's constants; and partial correlations. #}
{% macro data() %}
int S, C;
array[S] int scalar_prior_kind;
array[S, 3] real scalar_prior_arguments;
array[S] int scalar_bounds;  // how many it has: none, a lower one, or both
vector[S] scalar_low, scalar_high;
vector[C] cor_shape;
// In these the partial correlations follow the scalars.
matrix[S + C, S + C] scalar_mixing;
vector[S + C] scalar_centre, scalar_spread;
int knot_count;
real knot_sharpness;
array[knot_count] real warp_knots;
array[S + C, knot_count] real scalar_bends;
array[S + C] int scalar_is_bent;
int pair_count;
array[pair_count] int pair_intercept, pair_slope, pair_cor;
array[pair_count] real pair_lever;
int residual;  // which scalar is the residual sd, or 0
real pilot_residual_sd;
{% endmacro %}

{% macro transformed() %}
vector[S] scalars;
vector[C] partial_cor;
{
  vector[S + C] free = append_row(raw_scalars, raw_cor);
  if (S + C) free = scalar_mixing * free;
  // Each is warped, so that a skewed posterior comes from a normal one.
  for (s in 1:(S + C)) {
    real mixed = free[s];
    free[s] = scalar_centre[s] + scalar_spread[s] * mixed;
    if (scalar_is_bent[s]) {
      real slope = scalar_spread[s];
      for (k in 1:knot_count) {
        real beyond = knot_sharpness * (mixed - warp_knots[k]);
        free[s] += scalar_bends[s, k] / knot_sharpness * log1p_exp(beyond);
        slope += scalar_bends[s, k] * inv_logit(beyond);
      }
      log_volume += log(slope);
    }
  }
  // The sds of an intercept and a slope come from the sd at the column's mean, and their balance.
  for (p in 1:pair_count) {
    real log_cosh = log(cosh(free[pair_slope[p]]));
    real angle = 0;
    if (pair_cor[p]) {
      // Sheared, so that the value that moves their correlation follows the slope's sd.
      int side = pair_lever[p] > 0 ? 1 : -1;
      free[pair_cor[p]] += side * (free[pair_intercept[p]] - log_cosh);
      angle = 2 * side * free[pair_cor[p]];
    }
    real closeness = sqrt(inv_logit(angle));
    real half_gap = asinh(closeness * sinh(free[pair_slope[p]]));
    real log_length = log(2 * closeness) + log_cosh;
    real middle = free[pair_intercept[p]] - log_length;
    free[pair_intercept[p]] = middle + half_gap;
    free[pair_slope[p]] = middle - half_gap - log(abs(pair_lever[p]));
    log_volume += log_length - log(cosh(half_gap));
  }
  for (s in 1:S) {
    if (scalar_bounds[s] == 0) {
      scalars[s] = free[s];
    } else if (scalar_bounds[s] == 1) {
      scalars[s] = scalar_low[s] + exp(free[s]);
      log_volume += free[s];
    } else {
      scalars[s] = scalar_low[s] + (scalar_high[s] - scalar_low[s]) * inv_logit(free[s]);
      log_volume += free[s] - 2 * log1p_exp(free[s]);
    }
  }
  for (c in 1:C) {
    partial_cor[c] = tanh(free[S + c]);
    // Under LKJ, partial correlations are independent and beta-distributed.
    log_volume -= 2 * cor_shape[c] * log(cosh(free[S + c]));
  }
}
// The data say more about every location when the residual sd is smaller than the pilot's.
real info_ratio = residual ? square(pilot_residual_sd / scalars[residual]) : 1;
{% endmacro %}

{% macro model() %}
for (s in 1:S) total += log_prior(scalars[s], scalar_prior_kind[s], scalar_prior_arguments[s]);
{% endmacro %}
