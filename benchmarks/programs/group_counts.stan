data {
  int N, J;
  array[N] int group, y;
  vector[N] x;
}
parameters {
  real a, b;
  real<lower=0> spread;
  vector[J] z;
}
model {
  a ~ normal(0, 5);
  b ~ normal(0, 1);
  spread ~ exponential(1);
  z ~ std_normal();
  y ~ poisson_log(a + b * x + spread * z[group]);
}
