{% extends "family.stan" %}
{% block density %}
  vector[n] mu = {{ mu }};
  // Past 1e10 the distribution is binomial, and the density would cancel to noise.
  return beta_binomial_lupmf(y | trials, mu .* fmin(phi, 1e10), (1 - mu) .* fmin(phi, 1e10));
{% endblock %}
