{% extends "family.stan" %}
{% block density %}
  int others = cols(eta);
  return categorical_logit_glm_lupmf(y | eta, zeros_vector(others + 1), append_col(zeros_vector(others), identity_matrix(others)));
{% endblock %}
{% block glm %}
  categorical_logit_glm_lupmf(y | x, zeros_vector(cols(b) + 1), append_col(zeros_vector(rows(b)), b))
{% endblock %}
