{% extends "family.stan" %}
{# The density is a Poisson's chance of one event in the time y, over y. Stan has quick forms of that. #}
{% block density %}
  vector[n] log_y = log(y);
  return poisson_log_lupmf(ones_int_array(n) | log_y - {{ log_mu }}) - sum(log_y);
{% endblock %}
{% block glm %}
  {% if link == "log" %}poisson_log_glm_lupmf(ones_int_array(rows(y)) | x, log(y) - rest, -b) - sum(log(y)){% endif %}
{% endblock %}
{% block cdf %}sum(log1m_exp(-y ./ {{ mu }})){% endblock %}
{% block ccdf %}-sum(y ./ {{ mu }}){% endblock %}
