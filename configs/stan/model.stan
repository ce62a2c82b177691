// Counts whose rate changes with a dose. Put your own program and data in place of these.
data {
  int<lower=0> N;
  vector[N] dose;
  array[N] int<lower=0> count;
}
parameters {
  real<lower=0> baseline;
  real effect;
}
model {
  baseline ~ lognormal(1, 1);
  effect ~ normal(0, 1);
  count ~ poisson(baseline * exp(effect * dose));
}
