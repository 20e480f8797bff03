{% extends "family.stan" %}
{% from "mixtures.stan" import not_zero %}
{% block density %}
  if (y[1] == 0) return sum(log_sum_exp(log(zi), log1m(zi) - {{ mu }}));
  return bernoulli_lupmf(zeros_int_array(n) | zi) + poisson_log_lupmf(y | {{ log_mu }});
{% endblock %}
{% block ccdf %}{{ not_zero("zi") }} + poisson_lccdf(y | {{ mu }}){% endblock %}
