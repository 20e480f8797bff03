{% extends "family.stan" %}
{% block density %}
  return poisson_log_lupmf(y | {{ log_mu }});
{% endblock %}
{% block cdf %}poisson_lcdf(y | {{ mu }}){% endblock %}
{% block ccdf %}poisson_lccdf(y | {{ mu }}){% endblock %}
{% block glm %}
  {% if link == "log" %}poisson_log_glm_lupmf(y | x, rest, b){% endif %}
{% endblock %}
