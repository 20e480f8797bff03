data {
  int J;
  vector[J] y, error;
}
parameters {
  real overall;
  real<lower=0> spread;
  array[J] real means;
}
model {
  overall ~ normal(0, 5);
  spread ~ cauchy(0, 5);
  means ~ normal(overall, spread);
  y ~ normal(means, error);
}
