{% extends "family.stan" %}
{% block density %}
  if (y[1] == 0) return bernoulli_lupmf(ones_int_array(n) | hu);
  return bernoulli_lupmf(zeros_int_array(n) | hu) + lognormal_lupdf(y | {{ mu }}, sigma);
{% endblock %}
