// A prior's log density up to a constant. The kinds are numbered as in priors.py.
real log_prior(real x, data int kind, data array[] real a) {
  if (kind == 1) return -0.5 * square((x - a[1]) / a[2]);
  if (kind == 2) return -0.5 * (a[1] + 1) * log1p(square((x - a[2]) / a[3]) / a[1]);
  if (kind == 3) return -log1p(square((x - a[1]) / a[2]));
  if (kind == 4) return -a[1] * x;
  if (kind == 5) return (a[1] - 1) * log(x) - a[2] * x;
  if (kind == 6) return -log(x) - 0.5 * square((log(x) - a[1]) / a[2]);
  if (kind == 7) return (a[1] - 1) * log(x) + (a[2] - 1) * log1m(x);
  if (kind == 8) return -(a[1] + 1) * log(x) - a[2] / x;
  if (kind == 9 && (x < a[1] || x > a[2])) return negative_infinity();
  return 0;
}
