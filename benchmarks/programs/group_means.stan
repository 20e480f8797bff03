data {
  int N, J;
  array[N] int group;
  vector[N] y;
  vector[N] error;
}
parameters {
  real overall;
  real<lower=0> spread;
  vector[J] z;
}
model {
  overall ~ normal(0, 5);
  spread ~ cauchy(0, 5);
  z ~ std_normal();
  y ~ normal(overall + spread * z[group], error);
}
