{% extends "family.stan" %}
{% from "mixtures.stan" import not_zero %}
{% block density %}
  if (y[1] == 0) return bernoulli_lupmf(ones_int_array(n) | hu);
  return bernoulli_lupmf(zeros_int_array(n) | hu) + gamma_lupdf(y | shape, shape ./ {{ mu }});
{% endblock %}
{% block ccdf %}{{ not_zero("hu") }} + gamma_lccdf(y | shape, shape ./ {{ mu }}){% endblock %}
