{# Slopes under horseshoe or R2D2. Each has a prior sd of its own, and is centred where the data
   say more than that sd does, and non-centred where they say less. #}
{% macro data(n) %}
int slope_count_{{ n }}, before_slopes_{{ n }}, first_scalar_{{ n }}, is_r2d2_{{ n }};
int scalar_of_scale_{{ n }};  // sigma; or 0, for the unit
real unit_{{ n }}, slab_{{ n }}, local_shape_{{ n }};
vector[slope_count_{{ n }}] local_centre_{{ n }}, local_spread_{{ n }}, slope_info_{{ n }}, slope_score_{{ n }};
{% endmacro %}

{% macro weights(n) %}
{
  int P = slope_count_{{ n }};
  int start = before_slopes_{{ n }};
  real shape = local_shape_{{ n }};
  real overall = scalars[first_scalar_{{ n }}];
  real scale = scalar_of_scale_{{ n }} ? scalars[scalar_of_scale_{{ n }}] : unit_{{ n }};
  vector[P] free = local_centre_{{ n }} + local_spread_{{ n }} .* segment(raw_latent, start + P + 1, P);
  vector[P] precision;
  if (is_r2d2_{{ n }}) {
    // Half the square of root is a gamma variable, and their shares are Dirichlet.
    vector[P] root = log1p_exp(free);
    real total_square = dot_self(root);
    log_volume += (2 * shape - 1) * sum(log(root)) - 0.5 * total_square + sum(free) - sum(root);
    precision = total_square * (1 - overall) / (overall * square(scale)) * inv_square(root);
  } else {
    // Here free is the logarithm of a half-Student scale.
    vector[P] inverse = exp(-2 * free);
    log_volume -= shape * sum(free) + 0.5 * (shape + 1) * sum(log1p(shape * inverse));
    precision = inverse * inv_square(overall * scale) + inv(square(slab_{{ n }}) * scalars[first_scalar_{{ n }} + 1]);
  }
  vector[P] width = inv_sqrt(precision + info_ratio * slope_info_{{ n }});
  vector[P] slopes = (info_ratio * slope_score_{{ n }} .* width + segment(raw_latent, start + 1, P)) .* width;
  vector[P] sds = inv_sqrt(precision);
  log_volume += sum(log(width ./ sds)) - 0.5 * dot_product(precision, square(slopes));
  latent[(start + 1):(start + 2 * P)] = append_row(slopes, sds);
}
{% endmacro %}
