{% extends "family.stan" %}
{% block density %}
  return normal_lupdf(y | {{ mu }}, {{ sigma }});
{% endblock %}
{% block cdf %}normal_lcdf(y | {{ mu }}, {{ sigma }}){% endblock %}
{% block ccdf %}normal_lcdf(-y | -{{ mu }}, {{ sigma }}){% endblock %}
{% block glm %}
  {% if link == "identity" %}normal_id_glm_lupdf(y | x, rest, b, {{ sigma }}){% endif %}
{% endblock %}
