{% extends "family.stan" %}
{% from "mixtures.stan" import not_zero %}
{% block density %}
  if (y[1] == 0) return bernoulli_lupmf(ones_int_array(n) | hu);
  return bernoulli_lupmf(zeros_int_array(n) | hu) + lognormal_lupdf(y | {{ mu }}, sigma);
{% endblock %}
{% block ccdf %}{{ not_zero("hu") }} + normal_lcdf(-log(fmax(y, 1e-300)) | -{{ mu }}, sigma){% endblock %}
