data {
  int N, J;
  array[N] int group;
  vector[N] x, y;
}
parameters {
  vector[J] a;
  real b, mu;
  real<lower=0> tau, sigma;
}
model {
  vector[N] expected;
  for (i in 1 : N) {
    expected[i] = a[group[i]] + b * x[i];
  }
  mu ~ normal(0, 10);
  b ~ normal(0, 10);
  tau ~ normal(0, 1);
  sigma ~ normal(0, 1);
  a ~ normal(mu, tau);
  y ~ normal(expected, sigma);
}
