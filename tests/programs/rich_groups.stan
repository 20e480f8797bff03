// Non-centred group means, with known errors: a posterior that quadrature can check.
data {
  int N;
  vector[N] y;
  real error;
}
parameters {
  vector[N] z;
  real overall;
  real<lower=0> spread;
}
model {
  z ~ std_normal();
  spread ~ exponential(1);
  y ~ normal(overall + spread * z, error);
}
