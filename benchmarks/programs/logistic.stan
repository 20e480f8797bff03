data {
  int N, K;
  matrix[N, K] x;
  array[N] int y;
}
parameters {
  real a;
  vector[K] b;
}
model {
  y ~ bernoulli_logit_glm(x, a, b);
}
