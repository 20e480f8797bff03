data {
  int N;
  vector[N] y;
}
parameters {
  ordered[2] mu;
  vector<lower=0>[2] sigma;
  simplex[2] share;
}
model {
  mu ~ normal(0, 5);
  sigma ~ lognormal(0, 1);
  share ~ dirichlet([5, 5]);
  for (i in 1 : N) {
    target += log_mix(share[1], normal_lpdf(y[i] | mu[1], sigma[1]),
                      normal_lpdf(y[i] | mu[2], sigma[2]));
  }
}
