{% extends "family.stan" %}
{% block density %}
  return von_mises_lupdf(y | {{ mu }}, kappa);
{% endblock %}
