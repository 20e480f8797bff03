{% extends "family.stan" %}
{% from "dispersion.stan" import shape with context %}
{% block density %}
  if (y[1] == 0) return bernoulli_lupmf(ones_int_array(n) | hu);
  return bernoulli_lupmf(zeros_int_array(n) | hu) + neg_binomial_2_log_lupmf(y | {{ log_mu }}, {{ shape }})
         - sum(log1m_exp(-shape .* log1p({{ mu }} ./ shape)));
{% endblock %}
