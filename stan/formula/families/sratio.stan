{% extends "family.stan" %}
{% block density %}
  // Each row stops or goes on at every threshold that it reaches.
  int last = rows(steps);
  int count = 0;
  for (level in y) count += min(level, last);
  array[count] int owner, threshold, stops;
  count = 0;
  for (i in 1:n) for (t in 1:min(y[i], last)) {
    count += 1;
    owner[count] = i;
    threshold[count] = t;
    stops[count] = t == y[i];
  }
  vector[count] distance = {{ "disc[owner] .* " if "disc" in modelled }}(steps[threshold] - eta[owner]);
  {% if link == "logit" %}
  return bernoulli_logit_lupmf(stops | distance);
  {% else %}
  return bernoulli_lupmf(stops | {{ mu | replace("eta", "distance") }});
  {% endif %}
{% endblock %}
