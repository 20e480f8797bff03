data {
  int J;
  vector[J] y, error;
}
parameters {
  real overall;
  real<lower=0> spread;
  vector[J] z;
}
transformed parameters {
  vector[J] means = overall + spread * z;
}
model {
  overall ~ normal(0, 5);
  spread ~ cauchy(0, 5);
  z ~ std_normal();
  y ~ normal(means, error);
}
