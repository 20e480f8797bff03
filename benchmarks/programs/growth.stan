data {
  int N;
  vector[N] age, y;
}
parameters {
  real<lower=0> top, rate, sigma;
  real birth;
}
model {
  top ~ normal(0, 100);
  rate ~ normal(0, 1);
  birth ~ normal(0, 5);
  y ~ normal(top * (1 - exp(-rate * (age - birth))), sigma);
}
generated quantities {
  vector[N] log_lik;
  for (i in 1 : N) {
    log_lik[i] = normal_lpdf(y[i] | top * (1 - exp(-rate * (age[i] - birth))), sigma);
  }
}
