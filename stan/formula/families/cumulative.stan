{% extends "family.stan" %}
{% block density %}
  {% if "disc" not in modelled %}
  return ordered_{{ "logistic" if link == "logit" else link }}_lupmf(y | eta, steps);
  {% else %}
  // The outer thresholds are finite, so that their gradients are zero.
  vector[rows(steps) + 2] cuts = append_row(append_row(-1e30, steps), 1e30);
  vector[n] low = disc .* (cuts[y] - eta);
  vector[n] high = disc .* (cuts[2:][y] - eta);
  {% if link == "logit" %}
  return sum(log_inv_logit_diff(high, low));
  {% else %}
  vector[n] chance;
  // Subtract within the thinner tail, which keeps its precision.
  for (i in 1:n) chance[i] = low[i] > 0 ? Phi(-low[i]) - Phi(-high[i]) : Phi(high[i]) - Phi(low[i]);
  return sum(log(chance));
  {% endif %}
  {% endif %}
{% endblock %}
