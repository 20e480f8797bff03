{# Residual correlations. A pattern is a set of responses, and the rows that have just those. #}
{% macro data(family) %}
int correlated_count, first_rescor;
vector[choose(correlated_count, 2)] rescor_shape, rescor_centre, rescor_spread;
int pattern_count, residual_count;
array[pattern_count] int pattern_size, pattern_rows;
array[pattern_count, correlated_count] int pattern_members;
array[residual_count] int residual_order;  // pattern by pattern, and response by response
{% if family == "student" %}
int scalar_of_shared_nu;
{% endif %}
{% endmacro %}

{% macro transformed(family) %}
for (c in 1:rows(rescor_shape)) {
  int place = first_rescor + c - 1;
  latent[place] = tanh(rescor_centre[c] + rescor_spread[c] * raw_latent[place]);
  log_volume += rescor_shape[c] * log1m(square(latent[place]));
}
{% endmacro %}

{# `residuals` are those of the responses, standardised and laid end to end. #}
{% macro after_responses(family) %}
{
  matrix[correlated_count, correlated_count] root = rep_matrix(0, correlated_count, correlated_count);
  int place = first_rescor;
  for (m in 1:correlated_count) {
    root[m, m] = 1;
    for (k in 1:(m - 1)) {
      root[m, k] = root[m, m] * latent[place];
      root[m, m] *= sqrt(1 - square(latent[place]));
      place += 1;
    }
  }
  int done = 0;
  for (p in 1:pattern_count) {
    int d = pattern_size[p];
    int n = pattern_rows[p];
    // Gram and Schmidt's steps on the members' rows of the root whiten their residuals too.
    array[d] row_vector[correlated_count] axis;
    array[d] vector[n] white;
    {% if family == "student" %}
    vector[n] squares = rep_vector(0, n);
    {% endif %}
    for (m in 1:d) {
      axis[m] = root[pattern_members[p, m]];
      white[m] = residuals[residual_order[(done + 1):(done + n)]];
      for (k in 1:(m - 1)) {
        real overlap = dot_product(axis[m], axis[k]) / dot_self(axis[k]);
        axis[m] -= overlap * axis[k];
        white[m] -= overlap * white[k];
      }
      real variance = dot_self(axis[m]);
      total -= 0.5 * n * log(variance);
      {% if family == "student" %}
      squares += square(white[m]) / variance;
      {% else %}
      total -= 0.5 * dot_self(white[m]) / variance;
      {% endif %}
      done += n;
    }
    {% if family == "student" %}
    real df = scalars[scalar_of_shared_nu];
    total += n * (lgamma((df + d) / 2) - lgamma(df / 2) - 0.5 * d * log(df));
    total -= (df + d) / 2 * sum(log1p(squares / df));
    {% endif %}
  }
}
{% endmacro %}
