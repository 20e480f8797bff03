{% extends "family.stan" %}
{% block density %}
  if (y[1] == 0 || y[1] == 1)
    return bernoulli_lupmf(ones_int_array(n) | zoi) + bernoulli_lupmf(rep_array(y[1] == 1, n) | coi);
  return bernoulli_lupmf(zeros_int_array(n) | zoi) + beta_proportion_lupdf(y | {{ mu }}, phi);
{% endblock %}
