{% extends "family.stan" %}
{% from "mixtures.stan" import not_zero %}
{% from "dispersion.stan" import counts_above, shape with context %}
{% block density %}
  if (y[1] == 0) return bernoulli_lupmf(ones_int_array(n) | hu);
  return bernoulli_lupmf(zeros_int_array(n) | hu) + neg_binomial_2_log_lupmf(y | {{ log_mu }}, {{ shape }})
         - sum(log1m_exp(-shape .* log1p({{ mu }} ./ shape)));
{% endblock %}
{% block ccdf %}{{ not_zero("hu") }} + {{ counts_above }} - sum(log1m_exp(-shape .* log1p({{ mu }} ./ shape))){% endblock %}
