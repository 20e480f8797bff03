{% extends "family.stan" %}
{% from "dispersion.stan" import shape with context %}
{% block density %}
  return neg_binomial_2_log_lupmf(y | {{ log_mu }}, {{ shape }});
{% endblock %}
{% block cdf %}neg_binomial_2_lcdf(y | {{ mu }}, {{ shape }}){% endblock %}
{# Stan's own upper tail is one less the lower, which rounds to zero below 1e-16. #}
{% block ccdf %}beta_lcdf({{ mu }} ./ ({{ mu }} + {{ shape }}) | to_vector(y) + 1, {{ shape }}){% endblock %}
{% block glm %}
  {# Stan has no such function for a shape that varies by row. #}
  {% if link == "log" and "shape" in constants %}neg_binomial_2_log_glm_lupmf(y | x, rest, b, {{ shape }}){% endif %}
{% endblock %}
