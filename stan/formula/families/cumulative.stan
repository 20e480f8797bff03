{% extends "family.stan" %}
{% block density %}
  return ordered_{{ "logistic" if link == "logit" else link }}_lupmf(y | eta, steps);
{% endblock %}
