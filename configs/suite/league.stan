// Paired comparisons, with an advantage for the home side.
data { int N; int J; array[N] int home; array[N] int away; array[N] int<lower=0, upper=1> won; }
parameters { real advantage; real<lower=0> tau; vector[J] z; }
model {
  advantage ~ normal(0, 1);
  tau ~ lognormal(0, 0.5);
  z ~ std_normal();
  won ~ bernoulli_logit(advantage + tau * (z[home] - z[away]));
}
