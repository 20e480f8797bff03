{% extends "family.stan" %}
{% from "mixtures.stan" import by_row %}
{# The twin of families/tweedie.py, which explains the series and its constants. #}
{% block functions %}
// Stan's own conversion to a whole number takes data alone.
int tweedie_floor(real x) {
  int whole = 0;
  int stride = 1073741824;
  while (stride > 0) {
    if (whole + stride <= x) whole += stride;
    stride = stride %/% 2;
  }
  return whole;
}

// The numbers of events whose terms count, for peaks from least to most. They are two at least.
vector tweedie_numbers(real least, real most, real depth, real power) {
  int low = max(1, tweedie_floor(least - sqrt(2 * least * depth)));
  int high = 1 + tweedie_floor(fmax(most, 1) + sqrt(2 * fmax(most, 1) * depth) + 2 * depth / 3);
  int stride = max(1, tweedie_floor(sqrt(low * (power - 1)) / 1.5));
  int steps = (high - low + stride - 1) %/% stride;
  return linspaced_vector(steps + 1, low, low + steps * stride);
}

// The sum of the logs of the rows' series. Rows with peaks close together share their terms.
real tweedie_series(vector log_peaks, real power) {
  int n = rows(log_peaks);
  vector[n] sorted = sort_asc(log_peaks);
  real shape = (2 - power) / (power - 1);
  if (!(sorted[n] < log(1e9) && is_inf(shape) == 0)) return negative_infinity();
  real total = 0;
  int first = 1;
  while (first <= n) {
    real least = exp(sorted[first]);
    real limit = 2 * log(sqrt(fmax(least, 1)) + 2 * sqrt(power - 1));
    int last = first;
    while (last < min(n, first + 255) && sorted[last + 1] < limit) last += 1;
    total += tweedie_block(sorted[first:last], tweedie_numbers(least, exp(sorted[last]), 38 * (power - 1), power), shape);
    first = last + 1;
  }
  return total;
}

// Each term's log is linear in the peak's. So their sum is the denominator of a categorical
// regression, which Stan differentiates without keeping a node for each term.
real tweedie_block(vector log_peaks, vector numbers, real shape) {
  int n = rows(log_peaks);
  vector[rows(numbers)] level = numbers * lmultiply(shape, shape) - lgamma(numbers + 1) - lgamma(numbers * shape);
  row_vector[rows(numbers)] slope = numbers' * (1 + shape);
  return n * (level[1] + log(numbers[2] - numbers[1])) + slope[1] * sum(log_peaks)
         - categorical_logit_glm_lpmf(ones_int_array(n) | to_matrix(log_peaks), level, to_matrix(slope));
}
{% if limited %}

real tweedie_tail(int is_upper, data vector y, vector mu, vector phi, vector power) {
  real total = 0;
  for (i in 1:rows(y)) {
    real p = power[i];
    real rate = pow(mu[i], 2 - p) / (phi[i] * (2 - p));
    real peak = rate * pow(is_upper ? fmax(y[i] / mu[i], 1) : fmin(y[i] / mu[i], 1), 2 - p);
    real scaled = y[i] / (phi[i] * (p - 1) * pow(mu[i], p - 1));
    if (!(peak < 1e9)) return negative_infinity();
    if (y[i] == 0) total += is_upper ? log1m_exp(-rate) : -rate;
    else total += tweedie_sum(is_upper, scaled, rate, (2 - p) / (p - 1), tweedie_numbers(peak, peak, 38, p));
  }
  return total;
}

real tweedie_sum(int is_upper, real scaled, real rate, real shape, vector numbers) {
  real total = is_upper ? negative_infinity() : -rate;
  for (number in numbers) {
    real chance = number * log(rate) - rate - lgamma(number + 1) + log(numbers[2] - numbers[1]);
    if (is_upper) {
      total = log_sum_exp(total, chance + gamma_lccdf(scaled | number * shape, 1));
    } else {
      real below = gamma_p(number * shape, scaled);
      if (below > 1e-300) total = log_sum_exp(total, chance + log(below));
    }
  }
  return total;
}
{% endif %}
{% endblock %}
{% block density %}
  real total = -sum(exp((2 - power) .* eta - log(phi .* (2 - power))));
  if (y[1] == 0) return total;
  vector[n] log_peaks = (2 - power) .* log(y) - log(phi .* (2 - power));
  {% if "power" in constants %}
  total += tweedie_series(log_peaks, power);
  {% else %}
  for (i in 1:n) total += tweedie_series(log_peaks[i:i], power[i]);
  {% endif %}
  return total - dot_product(y, exp((1 - power) .* eta - log(phi .* (power - 1)))) - sum(log(y));
{% endblock %}
{% block cdf %}tweedie_tail(0, y, {{ mu }}, {{ by_row("phi") }}, {{ by_row("power") }}){% endblock %}
{% block ccdf %}tweedie_tail(1, y, {{ mu }}, {{ by_row("phi") }}, {{ by_row("power") }}){% endblock %}
