{# What the families with atoms share. They give the upper tail alone, of which the lower is the rest. #}
{% macro not_zero(chance) %}bernoulli_lpmf(zeros_int_array(rows(eta)) | {{ chance }}){% endmacro %}

{# A parameter as a vector, whether or not it has a formula. #}
{% macro by_row(parameter) %}zeros_vector(rows(eta)) + {{ parameter }}{% endmacro %}

{% macro beta_above() %}
// The log probability above y, where a beta has this share and 1 has its own.
real beta_mixture_above(data vector y, vector mu, vector phi, vector share, vector ones) {
  real total = 0;
  for (i in 1:rows(y)) {
    real above = y[i] > 0 ? beta_proportion_lcdf(1 - y[i] | 1 - mu[i], phi[i]) : 0;
    total += log(share[i] * exp(above) + ones[i]);
  }
  return total;
}
{% endmacro %}
