{# One response's share of a program, a `section` at a time. Its names end with the suffix `s`.
   A family's file extends this and fills these blocks:
   density    statements that return the log density of y, summed over rows (required)
   glm        a quicker expression of the same, from x, rest and b; with levels, from x and b
   cdf, ccdf  expressions that allow cens() and trunc(); with no cdf, it is one less the ccdf
   functions  definitions that those use, which are the same for any link
   In them, eta is the linear predictor (with levels, a matrix) and {{ mu }} its inverse link. #}
{% import "likelihood.stan" as likelihood with context %}
{% from "pieces.stan" import of_terms %}
{% set y_type, eta_type = likelihood.y_type, "matrix" if levels else "vector" %}
{% set glm %}{% block glm %}{% endblock %}{% endset %}
{% set has_glm = glm | trim and allows_glm %}
{% set has_density = not (correlated or tie) %}
{% if section == "helpers" %}
{% block functions %}{% endblock %}
{% elif section == "functions" and has_density %}
{% if has_glm %}
real family{{ s }}_glm_{{ likelihood.lp }}(data {{ y_type }} y, data matrix x, {{ "matrix b" if levels else "vector rest, vector b" }}{{ likelihood.declared() }}) {
  return {{ glm | trim }};
}
{% else %}
real family{{ s }}_{{ likelihood.lp }}(data {{ y_type }} y, {{ eta_type }} eta{{ likelihood.declared() }}) {
  int n = rows(eta);
{% block density %}{% endblock %}

}
{% endif %}
{% if limited %}

real log_above{{ s }}(data {{ y_type }} y, vector eta{{ likelihood.declared() }}) {
  return {% block ccdf %}{% endblock %};
}

{% set cdf %}{% block cdf %}{% endblock %}{% endset %}
real log_below{{ s }}(data {{ y_type }} y, vector eta{{ likelihood.declared() }}) {
{% if cdf | trim %}
  return {{ cdf }};
{% else %}
  real total = 0;
  for (i in 1:rows(eta))
    total += log1m_exp(log_above{{ s }}(y[i:i], eta[i:i]{{ likelihood.passed("[i:i]", "[i:i]", "") }}));
  return total;
{% endif %}
}

// The log probability of (low, high]. Sides: 1 has a low end alone, 2 a high end alone, 3 both.
real log_between{{ s }}(int sides, data {{ y_type }} low, data {{ y_type }} high, vector eta{{ likelihood.declared() }}) {
  {% set at = "eta" ~ likelihood.passed("", "", "") %}
  if (sides == 2) return log_below{{ s }}(high, {{ at }});
  real above = log_above{{ s }}(low, {{ at }});
  if (sides == 1) return above;
  // Subtract within the thinner tail, which keeps its precision.
  if (above < -log2()) return log_diff_exp(above, log_above{{ s }}(high, {{ at }}));
  return log_diff_exp(log_below{{ s }}(high, {{ at }}), log_below{{ s }}(low, {{ at }}));
}
{% endif %}
{% if in_runs %}

// A run is a stretch of rows that are alike: all zero or none, censored on one side, and so on.
real runs{{ s }}_lpmf(array[] int runs, int start, int end{% for type, name in likelihood.run_arguments %}, {{ type }} {{ name }}{% endfor %}) {
  real total = 0;
  for (run in runs) {
  int first = run_start{{ s }}[run];
  int last = run_start{{ s }}[run + 1] - 1;
{{ likelihood.add_rows("[first:last]", has_glm) }}
  }
  return total;
}
{% endif %}
{% elif section == "data" %}
{% set N = "N" ~ s %}
{% set y_rows = "array[" ~ N ~ "] int" if discrete else "vector[" ~ N ~ "]" %}
int {{ N }};
{% if has_parts %}
matrix[{{ N }}, {{ levels + 1 }}] y{{ s }};
{% else %}
{{ y_rows }} y{{ s }};
{% endif %}
{% for name, type in known.items() %}
{{ "vector[" ~ N ~ "]" if type == "vector" else "array[" ~ N ~ "] int" }} {{ name }}{{ s }};
{% endfor %}
{% for name in given %}
vector[{{ N }}] {{ name }}{{ s }};
{% endfor %}
{% for predictor in predictors %}
{% set name = predictor.target ~ s %}
int K_{{ name }}, first_{{ name }}, B_{{ name }}, has_offsets_{{ name }};
{% if predictor.has_basis %}
int W_{{ name }};  // how many of the columns, the last, have their weights in latent
array[W_{{ name }}] int basis_{{ name }};
{% endif %}
matrix[{{ N }}, K_{{ name }}] x_{{ name }};
array[B_{{ name }}, {{ N }}] int level_{{ name }};
array[B_{{ name }}] vector[{{ N }}] slope_{{ name }};
array[B_{{ name }}] int has_slope_{{ name }};
vector[{{ N }} * has_offsets_{{ name }}] offsets_{{ name }};
{% endfor %}
int shift_count{{ s }};  // the group effects, a zero, and what other terms add to linear predictors
{% if in_runs %}
int run_count{{ s }};
array[run_count{{ s }} + 1] int run_start{{ s }};
{% endif %}
{% if wrapped %}
vector[{{ N }}] weight{{ s }};
array[run_count{{ s }}] int together{{ s }};
{% endif %}
{% if limited %}
array[run_count{{ s }}] int cut_sides{{ s }}, censor_sides{{ s }};
{{ y_rows }} cut_low{{ s }}, cut_high{{ s }}, censor_low{{ s }}, censor_high{{ s }};
{% endif %}
{% if condensed %}
real rows_condensed{{ s }};  // rows that sufficient statistics stand in for
// A sparse matrix for what group effects add to the squared error, if the rows leave them out.
int product_rows{{ s }}, product_count{{ s }};
vector[product_count{{ s }}] product_weight{{ s }};
array[product_count{{ s }}] int product_place{{ s }};
array[product_rows{{ s }} + 1] int product_start{{ s }};
// Effects that are integrated out: their sd, and runs of levels with the same information.
int collapsed_sd{{ s }}, kind_count{{ s }};
vector[kind_count{{ s }}] kind_info{{ s }};
array[kind_count{{ s }} + 1] int kind_start{{ s }};
{% endif %}
{% elif section == "transformed_data" and in_runs %}
array[run_count{{ s }}] int runs{{ s }} = linspaced_int_array(run_count{{ s }}, 1, run_count{{ s }});
{% elif section == "model" %}
{
{% for predictor in predictors %}
{% set name = predictor.target ~ s %}
{% if predictor.has_basis %}
vector[K_{{ name }}] b_{{ name }} = append_row(segment(coefficients, first_{{ name }}, K_{{ name }} - W_{{ name }}), latent[basis_{{ name }}]);
{% else %}
vector[K_{{ name }}] b_{{ name }} = coefficients[first_{{ name }}:(first_{{ name }} + K_{{ name }} - 1)];
{% endif %}
{% endfor %}
vector[shift_count{{ s }}] shifts = {{ "append_row(" * shifting | length }}effects{{ of_terms(shifting, "shifts", ", ", ")") }};

{% set run_names = likelihood.run_arguments | map("last") | join(", ") %}
{% if threaded %}
// The static split adds in a fixed order, so the draws do not depend on the number of cores.
total += reduce_sum_static(runs{{ s }}_lupmf, runs{{ s }}, 1, {{ run_names }});
{% elif in_runs %}
total += runs{{ s }}_lupmf(runs{{ s }} | 1, run_count{{ s }}, {{ run_names }});
{% else %}
int first = 1;
int last = N{{ s }};
{{ likelihood.add_rows("", has_glm) if has_density else likelihood.add_residuals() }}
{% endif %}
{% if condensed %}
total -= rows_condensed{{ s }} * log(sigma{{ s }});
if (product_rows{{ s }}) {
  vector[product_rows{{ s }}] u = head(effects, product_rows{{ s }});
  vector[rows(u) + K_mu{{ s }} + 1] factors = append_row(append_row(u, b_mu{{ s }}), 1);
  vector[rows(u)] products = csr_matrix_times_vector(rows(u), rows(factors), product_weight{{ s }},
      product_place{{ s }}, product_start{{ s }}, factors);
  real squares = dot_product(u, products);
  for (kind in 1:kind_count{{ s }}) {
    int count = kind_start{{ s }}[kind + 1] - kind_start{{ s }}[kind];
    real ratio = square(scalars[collapsed_sd{{ s }}] / sigma{{ s }});
    real widening = 1 + kind_info{{ s }}[kind] * ratio;
    vector[count] scores = segment(products, kind_start{{ s }}[kind], count);
    squares -= 0.25 * dot_self(scores) * ratio / widening;
    total -= 0.5 * count * log(widening);
  }
  total -= 0.5 * squares / square(sigma{{ s }});
}
{% endif %}
}
{% endif %}
