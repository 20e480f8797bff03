data {
  int N, J;
  array[N] int group;
  vector[N] x, y;
}
parameters {
  real a, b;
  vector<lower=0>[2] spread;
  cholesky_factor_corr[2] correlation;
  matrix[2, J] z;
  real<lower=0> sigma;
}
model {
  matrix[J, 2] effects = (diag_pre_multiply(spread, correlation) * z)';
  spread ~ normal(0, 50);
  correlation ~ lkj_corr_cholesky(2);
  to_vector(z) ~ std_normal();
  y ~ normal(a + effects[group, 1] + (b + effects[group, 2]) .* x, sigma);
}
