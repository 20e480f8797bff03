{% extends "family.stan" %}
{% from "mixtures.stan" import by_row %}
{% block density %}
  vector[n] mu = {{ mu }};
  // Past 1e10 the distribution is binomial, and the density would cancel to noise.
  return beta_binomial_lupmf(y | trials, mu .* fmin(phi, 1e10), (1 - mu) .* fmin(phi, 1e10));
{% endblock %}
{% block functions %}
{% if limited %}
// The log probability of y or less, or of more. Each chance follows from the one before.
real beta_binomial_tail(int is_upper, data array[] int y, data array[] int trials, vector mu, vector phi) {
  real total = 0;
  for (i in 1:size(y)) {
    int terms = is_upper ? trials[i] - y[i] : y[i] + 1;
    real a = (is_upper ? 1 - mu[i] : mu[i]) * fmin(phi[i], 1e10);
    real b = (is_upper ? mu[i] : 1 - mu[i]) * fmin(phi[i], 1e10);
    vector[terms] chances;
    chances[1] = lbeta(a, b + trials[i]) - lbeta(a, b);
    for (k in 1:(terms - 1))
      chances[k + 1] = chances[k] + log((trials[i] - k + 1) * (a + k - 1) / (k * (b + trials[i] - k)));
    total += log_sum_exp(chances);
  }
  return total;
}
{% endif %}
{% endblock %}
{% block cdf %}beta_binomial_tail(0, y, trials, {{ mu }}, {{ by_row("phi") }}){% endblock %}
{% block ccdf %}beta_binomial_tail(1, y, trials, {{ mu }}, {{ by_row("phi") }}){% endblock %}
