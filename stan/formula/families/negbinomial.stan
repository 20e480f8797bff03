{% extends "family.stan" %}
{% from "dispersion.stan" import counts_above, shape with context %}
{% block density %}
  return neg_binomial_2_log_lupmf(y | {{ log_mu }}, {{ shape }});
{% endblock %}
{% block cdf %}neg_binomial_2_lcdf(y | {{ mu }}, {{ shape }}){% endblock %}
{% block ccdf %}{{ counts_above }}{% endblock %}
{% block glm %}
  {# Stan has no such function for a shape that varies by row. #}
  {% if link == "log" and "shape" in constants %}neg_binomial_2_log_glm_lupmf(y | x, rest, b, {{ shape }}){% endif %}
{% endblock %}
