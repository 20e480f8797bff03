{% extends "family.stan" %}
{% block density %}
  return {{ "binomial_logit_lupmf(y | trials, eta)" if link == "logit" else "binomial_lupmf(y | trials, " ~ mu ~ ")" }};
{% endblock %}
{% block cdf %}binomial_lcdf(y | trials, {{ mu }}){% endblock %}
{# Stan's own upper tail is one less the lower, which rounds to zero below 1e-16. #}
{% block ccdf %}beta_lcdf({{ mu }} | to_vector(y) + 1, to_vector(trials) - to_vector(y)){% endblock %}
{% block glm %}
  {% if link == "logit" %}binomial_logit_glm_lupmf(y | trials, x, rest, b){% endif %}
{% endblock %}
