{# Slopes under horseshoe or R2D2. Each has a prior sd of its own, and is centred where the data
   say more than that sd does, and non-centred where they say less. #}
{% macro data(n) %}
int slope_count_{{ n }}, before_slopes_{{ n }}, first_scalar_{{ n }}, is_r2d2_{{ n }};
int scalar_of_scale_{{ n }};  // sigma; or 0, for the unit
real unit_{{ n }}, slab_{{ n }}, local_shape_{{ n }};
vector[slope_count_{{ n }}] local_centre_{{ n }}, local_spread_{{ n }}, slope_info_{{ n }}, slope_score_{{ n }};
// Or the same information in full, as a root, and the score in terms of that.
int slope_rank_{{ n }};
matrix[slope_rank_{{ n }}, slope_count_{{ n }}] info_root_{{ n }};
matrix[slope_count_{{ n }}, slope_rank_{{ n }}] info_root_transposed_{{ n }};
vector[slope_rank_{{ n }}] root_score_{{ n }};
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
  vector[P] sds = inv_sqrt(precision);
  vector[P] standard = segment(raw_latent, start + 1, P);
  if (slope_rank_{{ n }}) {
    // A square-root Kalman update of the prior (Andrews 1968).
    vector[P] reach = sqrt(info_ratio) * sds;
    matrix[slope_rank_{{ n }}, slope_rank_{{ n }}] inner = info_root_{{ n }} * diag_pre_multiply(square(reach), info_root_transposed_{{ n }});
    matrix[slope_rank_{{ n }}, slope_rank_{{ n }}] factor = cholesky_decompose(add_diag(symmetrize_from_lower_tri(inner), 1));
    vector[slope_rank_{{ n }}] pull = mdivide_left_tri_low(factor, sqrt(info_ratio) * root_score_{{ n }})
        - mdivide_left_tri_low(add_diag(factor, 1), info_root_{{ n }} * (reach .* standard));
    standard += reach .* (info_root_transposed_{{ n }} * mdivide_right_tri_low(pull', factor)');
    log_volume -= sum(log(diagonal(factor)));
  } else {
    vector[P] narrowing = inv_sqrt(1 + info_ratio * slope_info_{{ n }} ./ precision);
    standard = (info_ratio * slope_score_{{ n }} .* sds .* narrowing + standard) .* narrowing;
    log_volume += sum(log(narrowing));
  }
  log_volume -= 0.5 * dot_self(standard);
  latent[(start + 1):(start + 2 * P)] = append_row(sds .* standard, sds);
}
{% endmacro %}
