{% extends "family.stan" %}
{% block density %}
  return lognormal_lupdf(y | {{ mu }}, sigma);
{% endblock %}
{% block cdf %}lognormal_lcdf(y | {{ mu }}, sigma){% endblock %}
{% block ccdf %}normal_lcdf(-log(y) | -{{ mu }}, sigma){% endblock %}
