{% extends "family.stan" %}
{% from "mixtures.stan" import not_zero %}
{% block density %}
  if (y[1] == 0)
    return sum(log_sum_exp(log(zi), log1m(zi) + to_vector(trials) .* {{ "log1m_inv_logit(eta)" if link == "logit" else "log1m(" ~ mu ~ ")" }}));
  return bernoulli_lupmf(zeros_int_array(n) | zi)
         + {{ "binomial_logit_lupmf(y | trials, eta)" if link == "logit" else "binomial_lupmf(y | trials, " ~ mu ~ ")" }};
{% endblock %}
{% block ccdf %}{{ not_zero("zi") }} + beta_lcdf({{ mu }} | to_vector(y) + 1, to_vector(trials) - to_vector(y)){% endblock %}
