// Other ways to write group effects, each with a posterior of its own that quadrature can check.
data {
  int N;
  vector[N] y, w;
  real error;
}
parameters {
  array[N] real means;
  real overall;
  real<lower=0> spread;
  vector<lower=0>[2] sd_1, sd_2;
  vector[2] a_1, a_2;
  array[2] vector[N] z_1;
  matrix[2, N] z_2;
  cholesky_factor_corr[2] L;
}
transformed parameters {
  matrix[2, N] pairs = diag_pre_multiply(sd_2, L) * z_2;
}
model {
  means ~ normal(overall, spread);
  y ~ normal(means, error);

  target += std_normal_lpdf(z_1[1]) + std_normal_lpdf(z_1[2]);
  y ~ normal(a_1[1] + sd_1[1] * (z_1[1]), error);
  w ~ normal(a_1[2] + sd_1[2] * (z_1[2]), error);

  to_vector(z_2) ~ normal(0, 1);
  y ~ normal(a_2[1] + pairs[1], error);
  w ~ normal(a_2[2] + pairs[2], error);
}
