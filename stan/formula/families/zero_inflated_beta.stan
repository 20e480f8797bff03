{% extends "family.stan" %}
{% from "mixtures.stan" import beta_above, by_row %}
{% block density %}
  if (y[1] == 0) return bernoulli_lupmf(ones_int_array(n) | zi);
  return bernoulli_lupmf(zeros_int_array(n) | zi) + beta_proportion_lupdf(y | {{ mu }}, phi);
{% endblock %}
{% block functions %}{{ beta_above() if limited }}{% endblock %}
{% block ccdf %}beta_mixture_above(y, {{ mu }}, {{ by_row("phi") }}, {{ by_row("1 - zi") }}, zeros_vector(rows(eta))){% endblock %}
