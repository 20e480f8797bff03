{% extends "family.stan" %}
{% from "mixtures.stan" import not_zero %}
{% from "dispersion.stan" import counts_above, shape with context %}
{% block density %}
  if (y[1] == 0) return sum(log_sum_exp(log(zi), log1m(zi) - shape .* log1p({{ mu }} ./ shape)));
  return bernoulli_lupmf(zeros_int_array(n) | zi)
         + neg_binomial_2_log_lupmf(y | {{ log_mu }}, {{ shape }});
{% endblock %}
{% block ccdf %}{{ not_zero("zi") }} + {{ counts_above }}{% endblock %}
