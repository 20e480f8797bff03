{% extends "family.stan" %}
{% block density %}
  {% if link == "logit" %}
  return bernoulli_logit_lupmf(y | eta);
  {% else %}
  return bernoulli_lupmf(y | {{ mu }});
  {% endif %}
{% endblock %}
{% block glm %}
  {% if link == "logit" %}bernoulli_logit_glm_lupmf(y | x, rest, b){% endif %}
{% endblock %}
