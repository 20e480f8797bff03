{% extends "family.stan" %}
{% from "mixtures.stan" import beta_above, by_row %}
{% block density %}
  array[n] int always = ones_int_array(n);
  if (y[1] == 0) return bernoulli_logit_lupmf(always | cut[1] - eta);
  if (y[1] == 1) return bernoulli_logit_lupmf(always | eta - cut[2]);
  // The difference of two logistic curves is a product. It vanishes as the cuts meet.
  return bernoulli_logit_lupmf(always | eta - cut[1]) + bernoulli_logit_lupmf(always | cut[2] - eta)
         + n * log1m_exp(cut[1] - cut[2]) + beta_proportion_lupdf(y | {{ mu }}, phi);
{% endblock %}
{% block functions %}{{ beta_above() if limited }}{% endblock %}
{% block ccdf %}beta_mixture_above(y, {{ mu }}, {{ by_row("phi") }}, inv_logit(eta - cut[1]) - inv_logit(eta - cut[2]), inv_logit(eta - cut[2])){% endblock %}
