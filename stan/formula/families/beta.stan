{% extends "family.stan" %}
{% block density %}
  return beta_proportion_lupdf(y | {{ mu }}, phi);
{% endblock %}
{% block cdf %}beta_proportion_lcdf(y | {{ mu }}, phi){% endblock %}
{# Stan's own upper tail is one less the lower, which rounds to zero below 1e-16. #}
{% block ccdf %}beta_proportion_lcdf(1 - y | 1 - {{ mu }}, phi){% endblock %}
