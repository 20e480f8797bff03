{% extends "family.stan" %}
{% from "mixtures.stan" import not_zero %}
{% block density %}
  if (y[1] == 0) return bernoulli_lupmf(ones_int_array(n) | hu);
  return bernoulli_lupmf(zeros_int_array(n) | hu) + poisson_log_lupmf(y | {{ log_mu }})
         - sum(log1m_exp(-{{ mu }}));
{% endblock %}
{% block ccdf %}{{ not_zero("hu") }} + poisson_lccdf(y | {{ mu }}) - sum(log1m_exp(-{{ mu }})){% endblock %}
