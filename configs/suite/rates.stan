// Binomial rates that are drawn from one beta distribution.
data { int J; array[J] int<lower=0> trials; array[J] int<lower=0> successes; }
parameters { real<lower=0, upper=1> centre; real<lower=0> kappa; vector<lower=0, upper=1>[J] theta; }
model {
  kappa ~ gamma(2, 0.1);
  theta ~ beta(centre * kappa, (1 - centre) * kappa);
  successes ~ binomial(trials, theta);
}
