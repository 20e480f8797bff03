{# ar() as an effect of each row. The effects are drawn about where the rest of the model, and a
   normal stand-in for each row's likelihood, put them: forwards to filter, backwards to sample. #}
{% macro data(n) %}
int scalar_of_ar_{{ n }}, gap_count_{{ n }}, series_rows_{{ n }}, before_series_{{ n }};
vector[gap_count_{{ n }}] gaps_{{ n }}, rows_at_gap_{{ n }};  // the first gap starts a series
array[series_rows_{{ n }}] int gap_of_{{ n }};
vector[series_rows_{{ n }}] series_info_{{ n }}, series_score_{{ n }};
// How the scores fall with the coefficients, the effects and the latent values, as a sparse matrix.
int pull_count_{{ n }};
vector[pull_count_{{ n }}] pull_{{ n }};
array[pull_count_{{ n }}] int pull_column_{{ n }};
array[series_rows_{{ n }} + 1] int pull_start_{{ n }};
int scalar_of_noise_{{ n }};  // sigma, or 0
real pilot_noise_{{ n }};
{% endmacro %}

{% macro transformed(n) %}
{
  int T = series_rows_{{ n }};
  int start = before_series_{{ n }};
  real ar = scalars[scalar_of_ar_{{ n }}];
  vector[gap_count_{{ n }}] carry;
  carry[1] = 0;
  for (k in 2:gap_count_{{ n }}) carry[k] = pow(ar, gaps_{{ n }}[k]);
  vector[gap_count_{{ n }}] precision = (1 - square(ar)) / square(scalars[scalar_of_ar_{{ n }} + 1]) ./ (1 - square(carry));
  vector[gap_count_{{ n }}] link = carry .* precision;
  vector[gap_count_{{ n }}] from_next = carry .* link;
  real ratio = scalar_of_noise_{{ n }} ? square(pilot_noise_{{ n }} / scalars[scalar_of_noise_{{ n }}]) : 1;

  vector[rows(coefficients) + rows(effects) + start] others = append_row(append_row(coefficients, effects), latent[1:start]);
  vector[T] filtered = series_score_{{ n }};
  if (pull_count_{{ n }})
    filtered -= csr_matrix_times_vector(T, rows(others), pull_{{ n }}, pull_column_{{ n }}, pull_start_{{ n }}, others);
  filtered *= ratio;
  vector[T] sharpness = ratio * series_info_{{ n }} + precision[gap_of_{{ n }}];
  vector[T] follows;  // how far an effect follows the next one
  for (t in 2:T) {
    int k = gap_of_{{ n }}[t];
    sharpness[t - 1] += from_next[k];
    follows[t - 1] = link[k] / sharpness[t - 1];
    sharpness[t] -= follows[t - 1] * link[k];
    filtered[t] = fma(follows[t - 1], filtered[t - 1], filtered[t]);
  }
  vector[T] drift = filtered ./ sharpness + raw_latent[(start + 1):(start + T)] .* inv_sqrt(sharpness);
  for (back in 1:(T - 1)) drift[T - back] = fma(follows[T - back], drift[T - back + 1], drift[T - back]);
  latent[(start + 1):(start + T)] = drift;

  vector[T] shock = drift - carry[gap_of_{{ n }}] .* append_row(0, drift[1:(T - 1)]);
  log_volume += 0.5 * (dot_product(rows_at_gap_{{ n }}, log(precision)) - sum(log(sharpness))
                       - dot_product(square(shock), precision[gap_of_{{ n }}]));
}
{% endmacro %}

{% macro shifts(n) -%}
segment(latent, before_series_{{ n }} + 1, series_rows_{{ n }})
{%- endmacro %}
