{% extends "family.stan" %}
{% block density %}
  // Each level's log odds against the first are linear in eta.
  int levels = rows(steps) + 1;
  vector[levels] start = append_row(0, -cumulative_sum(steps));
  {% set rise = "linspaced_row_vector(levels, 0, levels - 1)" %}
  {% if "disc" in modelled %}
  return categorical_logit_glm_lupmf(y | append_col(disc .* eta, disc), zeros_vector(levels), append_row({{ rise }}, start'));
  {% else %}
  return categorical_logit_glm_lupmf(y | to_matrix(eta), start, to_matrix({{ rise }}));
  {% endif %}
{% endblock %}
