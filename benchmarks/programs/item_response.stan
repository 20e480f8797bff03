data {
  int N, I, J;
  array[N] int item, person, y;
}
parameters {
  vector[J] ability;
  vector[I] difficulty;
  vector<lower=0>[I] sharpness;
  real<lower=0> spread;
}
model {
  ability ~ std_normal();
  difficulty ~ normal(0, spread);
  sharpness ~ lognormal(0, 0.5);
  spread ~ exponential(1);
  y ~ bernoulli_logit(sharpness[item] .* (ability[person] - difficulty[item]));
}
