{% extends "family.stan" %}
{% block density %}
  // Without the number of ways, which is constant.
  return dot_product(to_vector(y[:, 2:]), to_vector(eta))
         - dot_product(to_vector(trials), log1p(exp(eta) * ones_vector(cols(eta))));
{% endblock %}
