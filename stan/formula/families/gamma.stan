{% extends "family.stan" %}
{% block density %}
  return gamma_lupdf(y | shape, shape ./ {{ mu }});
{% endblock %}
{% block cdf %}gamma_lcdf(y | shape, shape ./ {{ mu }}){% endblock %}
{% block ccdf %}gamma_lccdf(y | shape, shape ./ {{ mu }}){% endblock %}
