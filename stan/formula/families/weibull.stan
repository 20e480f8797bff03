{% extends "family.stan" %}
{% set log_hazard = "shape .* (log(y) + lgamma(1 + inv(shape)) - " ~ log_mu ~ ")" %}
{# The density is a Poisson's chance of one event, given the hazard up to y, times shape / y. #}
{% block density %}
  return poisson_log_lupmf(ones_int_array(n) | {{ log_hazard }})
         + {{ "n * log(shape)" if "shape" in constants else "sum(log(shape))" }} - sum(log(y));
{% endblock %}
{% block glm %}
  {% if link == "log" and "shape" in constants %}
  poisson_log_glm_lupmf(ones_int_array(rows(y)) | x, shape * (log(y) - rest) + shape * lgamma(1 + inv(shape)), -shape * b)
         + rows(y) * log(shape) - sum(log(y))
  {% endif %}
{% endblock %}
{% block cdf %}sum(log1m_exp(-exp({{ log_hazard }}))){% endblock %}
{% block ccdf %}-sum(exp({{ log_hazard }})){% endblock %}
