data {
  int N, K;
  matrix[N, K] x;
  vector[N] y;
}
parameters {
  real a;
  vector[K] b;
  real<lower=0> sigma;
}
model {
  sigma ~ cauchy(0, 5);
  y ~ normal(a + x * b, sigma);
}
