data {
  int N;
  array[N] int y;
}
parameters {
  real first;
  real<lower=0> spread;
  vector[N] z;
}
model {
  first ~ normal(0, 3);
  spread ~ normal(0, 0.5);
  z ~ std_normal();
  y ~ poisson_log(first + spread * cumulative_sum(z));
}
