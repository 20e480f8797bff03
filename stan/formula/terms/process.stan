{# A Gaussian process: the weights of sine waves, whose variances follow its spectral density.
   Each is drawn given the fainter ones, centred as far as the data know it: see docs/smooths.md. #}
{% macro functions() %}
// The weights, and after them their log density and Jacobian.
vector wave_weights(vector raw, real sdgp, real lscale, real info_ratio, data vector squared_frequency,
                    data real dimensions, data real smoothness, data real log_peak, data vector info,
                    data vector score, data array[] int heeded, data vector cross_info) {
  int count = rows(raw);
  vector[count + 1] weights;
  real peak = log(sdgp) + 0.5 * (log_peak + dimensions * log(lscale));
  real stretch = square(lscale) / (2 * smoothness);
  real log_density = 0;
  int done = 0;
  for (j in 1:count) {
    real prior_sd = exp(peak - 0.5 * (smoothness + 0.5 * dimensions) * log1p(stretch * squared_frequency[j]));
    real own_score = score[j];
    if (heeded[j]) own_score -= dot_product(segment(cross_info, done + 1, heeded[j]), head(weights, heeded[j]));
    done += heeded[j];
    real scaled_sd = info_ratio * prior_sd;
    real width = inv_sqrt(1 + info[j] * scaled_sd * prior_sd);
    real standard = width * (width * scaled_sd * own_score + raw[j]);
    weights[j] = prior_sd * standard;
    log_density += log(width) - 0.5 * square(standard);
  }
  weights[count + 1] = log_density;
  return weights;
}
{% endmacro %}

{% macro data(n) %}
int wave_count_{{ n }}, scalar_of_sdgp_{{ n }};
real dimensions_{{ n }}, smoothness_{{ n }}, log_peak_{{ n }}, longest_{{ n }};
// These are in the order in which the weights are drawn.
array[wave_count_{{ n }}] int wave_weight_{{ n }}, heeded_{{ n }};
vector[wave_count_{{ n }}] squared_frequency_{{ n }}, wave_info_{{ n }}, wave_score_{{ n }};
vector[sum(heeded_{{ n }})] cross_info_{{ n }};
{% endmacro %}

{% macro weights(n) %}
{
  real lscale = scalars[scalar_of_sdgp_{{ n }} + 1];
  // The box cannot hold a longer length-scale.
  lscale *= pow(1 + pow(lscale / longest_{{ n }}, 8), -0.125);
  vector[wave_count_{{ n }} + 1] drawn = wave_weights(
      raw_latent[wave_weight_{{ n }}], scalars[scalar_of_sdgp_{{ n }}], lscale, info_ratio,
      squared_frequency_{{ n }}, dimensions_{{ n }}, smoothness_{{ n }}, log_peak_{{ n }},
      wave_info_{{ n }}, wave_score_{{ n }}, heeded_{{ n }}, cross_info_{{ n }});
  latent[wave_weight_{{ n }}] = head(drawn, wave_count_{{ n }});
  log_volume += drawn[wave_count_{{ n }} + 1];
}
{% endmacro %}
