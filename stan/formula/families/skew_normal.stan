{% extends "family.stan" %}
{% from "mixtures.stan" import by_row %}
{# From the mean and the sd to Azzalini's location and scale. #}
{% set lean = "(sqrt(2 / pi()) * alpha ./ hypot(1, alpha))" %}
{% set scale = "(" ~ sigma ~ " .* inv_sqrt(1 - square(" ~ lean ~ ")))" %}
{% set location = "(" ~ mu ~ " - " ~ scale ~ " .* " ~ lean ~ ")" %}
{% block density %}
  return skew_normal_lupdf(y | {{ location }}, {{ scale }}, alpha);
{% endblock %}
{% block functions %}
{% if limited %}
real skew_normal_below(vector z, vector alpha) {
  real total = 0;
  for (i in 1:rows(z)) {
    if (z[i] > 0 || z[i] * alpha[i] > -5) {
      total += skew_normal_lcdf(z[i] | 0, 1, alpha[i]);
    } else {
      // Far into the short tail that cancels to noise. So integrate Owen's T from alpha onwards.
      vector[70] u = exp(linspaced_vector(70, -24, 3.6));
      vector[70] squares = square(alpha[i]) + 2 * u / square(z[i]);
      total += log(0.4 * sum(u .* exp(-u) ./ (sqrt(squares) .* (1 + squares))) / (pi() * square(z[i])))
               - square(z[i]) * (1 + square(alpha[i])) / 2;
    }
  }
  return total;
}
{% endif %}
{% endblock %}
{% block cdf %}skew_normal_below((y - {{ location }}) ./ {{ scale }}, {{ by_row("alpha") }}){% endblock %}
{% block ccdf %}skew_normal_below(({{ location }} - y) ./ {{ scale }}, {{ by_row("-alpha") }}){% endblock %}
