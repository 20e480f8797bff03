{# The frame of every formula model. A family's file extends it and fills these blocks:
   density    statements that return the log density of y, summed over rows (required)
   glm        a quicker expression of the same, from x, rest and b
   cdf, ccdf  expressions that allow cens() and trunc()
   In them, eta is the linear predictor and {{ mu }} its inverse link.

   A term's file under terms/ has any of these macros, each of which is given the piece's tag:
   data         declarations of its inputs
   transformed  statements that fill its part of latent from raw_latent, and add to log_volume
   model        statements that add to total, or declare an argument of the family
   shifts       a vector, which its rows' levels index and their slopes multiply #}
{% import "scalars.stan" as scalars %}
{% import "terms/groups.stan" as groups %}
{% import "terms/coefficients.stan" as coefficients %}
{% macro of_terms(section, before="", after="") %}
  {% for piece in terms %}
    {% import "terms/" ~ piece.file ~ ".stan" as term %}
    {% if term[section] is defined %}{{ before }}{{ term[section](piece.tag) }}{{ after }}{% endif %}
  {% endfor %}
{% endmacro %}
{% import "likelihood.stan" as likelihood with context %}
{% set y_type = likelihood.y_type %}
{% set y_rows = "array[N] int" if discrete else "vector[N]" %}
{% set glm %}{% block glm %}{% endblock %}{% endset %}
{% set has_glm = glm | trim and not wrapped and "rate" not in known %}
functions {
{% include "priors.stan" %}

{% include "linear_predictor.stan" %}

{% if has_glm %}
real family_glm_{{ likelihood.lp }}(data {{ y_type }} y, data matrix x, vector rest, vector b{{ likelihood.declared() }}) {
  return {{ glm | trim }};
}
{% else %}
real family_{{ likelihood.lp }}(data {{ y_type }} y, vector eta{{ likelihood.declared() }}) {
  int n = rows(eta);
{% block density %}{% endblock %}

}
{% endif %}
{% if limited %}

real log_below(data {{ y_type }} y, vector eta{{ likelihood.declared() }}) {
  return {% block cdf %}{% endblock %};
}

real log_above(data {{ y_type }} y, vector eta{{ likelihood.declared() }}) {
  return {% block ccdf %}{% endblock %};
}

// The log probability of (low, high]. Sides: 1 has a low end alone, 2 a high end alone, 3 both.
real log_between(int sides, data {{ y_type }} low, data {{ y_type }} high, vector eta{{ likelihood.declared() }}) {
  {% set at = "eta" ~ likelihood.passed("", "") %}
  if (sides == 2) return log_below(high, {{ at }});
  real above = log_above(low, {{ at }});
  if (sides == 1) return above;
  // Subtract within the thinner tail, which keeps its precision.
  if (above < -log2()) return log_diff_exp(above, log_above(high, {{ at }}));
  return log_diff_exp(log_below(high, {{ at }}), log_below(low, {{ at }}));
}
{% endif %}
{% if in_runs %}

// A run is a stretch of rows that are alike: all zero or none, censored on one side, and so on.
real runs_lpmf(array[] int runs, int start, int end{% for type, name in likelihood.run_arguments %}, {{ type }} {{ name }}{% endfor %}) {
  real total = 0;
  for (run in runs) {
  int first = run_start[run];
  int last = run_start[run + 1] - 1;
{{ likelihood.add_rows("[first:last]", has_glm) }}
  }
  return total;
}
{% endif %}
}
data {
int N;
{{ y_rows }} y;
{% for name, type in known.items() %}
{{ "vector[N]" if type == "vector" else "array[N] int" }} {{ name }};
{% endfor %}
{% for name in modelled %}
int K_{{ name }}, first_{{ name }}, B_{{ name }}, has_offsets_{{ name }};
matrix[N, K_{{ name }}] x_{{ name }};
array[B_{{ name }}, N] int level_{{ name }};
array[B_{{ name }}] vector[N] slope_{{ name }};
array[B_{{ name }}] int has_slope_{{ name }};
vector[N * has_offsets_{{ name }}] offsets_{{ name }};
{% endfor %}
{% if in_runs %}
int run_count;
array[run_count + 1] int run_start;
{% endif %}
{% if wrapped %}
vector[N] weight;
array[run_count] int together;
{% endif %}
{% if limited %}
array[run_count] int cut_sides, censor_sides;
{{ y_rows }} cut_low, cut_high, censor_low, censor_high;
{% endif %}
{% if condensed %}
real rows_condensed;  // rows that sufficient statistics stand in for
{% endif %}
{{ scalars.data() }}
{{ groups.data(related) }}
{{ coefficients.data() }}
int shift_count;  // the group effects, a zero, and what other terms add to linear predictors
{% if latent %}
int L;  // the terms' further parameters
{% endif %}
{{ of_terms("data") }}
}
{% if in_runs %}
transformed data {
array[run_count] int runs = linspaced_int_array(run_count, 1, run_count);
}
{% endif %}
parameters {
vector[K] raw_coefficients;
vector[S] raw_scalars;
vector[C] raw_cor;
vector[R] raw_effects;
{% if latent %}
vector[L] raw_latent;
{% endif %}
}
transformed parameters {
// The sampler moves the raw parameters. These exact changes of variable, tuned by a rough pilot
// fit, make them nearly independent standard normals; they alter no prior and no posterior.
// docs/geometry.md derives them.
real log_volume = 0;  // the Jacobians, and the group effects' own density
{{ scalars.transformed() }}
{{ groups.transformed(related) }}
{{ coefficients.transformed() }}
{% if latent %}
vector[L] latent;
{% endif %}
{{ of_terms("transformed") }}
}
model {
real total = log_volume;
{{ coefficients.model() }}
{{ scalars.model() }}
{{ of_terms("model") }}
{% for name in modelled %}
vector[K_{{ name }}] b_{{ name }} = coefficients[first_{{ name }}:(first_{{ name }} + K_{{ name }} - 1)];
{% endfor %}
vector[shift_count] shifts = {{ "append_row(" * shifting_terms }}effects{{ of_terms("shifts", ", ", ")") }};

{% set run_names = likelihood.run_arguments | map("last") | join(", ") %}
{% if threaded %}
// The static split adds in a fixed order, so the draws do not depend on the number of cores.
total += reduce_sum_static(runs_lupmf, runs, 1, {{ run_names }});
{% elif in_runs %}
total += runs_lupmf(runs | 1, run_count, {{ run_names }});
{% else %}
int first = 1;
int last = N;
{{ likelihood.add_rows("", has_glm) }}
{% endif %}
{% if condensed %}
total -= rows_condensed * log(sigma);
{% endif %}
target += total;
}
