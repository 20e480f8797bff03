{% extends "family.stan" %}
{% block density %}
  return student_t_lupdf(y | nu, {{ mu }}, {{ sigma }});
{% endblock %}
{% block cdf %}student_t_lcdf(y | nu, {{ mu }}, {{ sigma }}){% endblock %}
{% block ccdf %}student_t_lccdf(y | nu, {{ mu }}, {{ sigma }}){% endblock %}
