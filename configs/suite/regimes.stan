// A hidden Markov model with two states, which are summed out.
data { int T; vector[T] y; }
parameters { ordered[2] mu; real<lower=0> sigma; vector<lower=0, upper=1>[2] stay; }
model {
  real low = 0.5;
  mu ~ normal([-2, 2]', 1);
  sigma ~ lognormal(0, 0.3);
  stay ~ beta(8, 2);
  for (t in 1:T) {
    real if_low = log(low) + normal_lpdf(y[t] | mu[1], sigma);
    real either = log_sum_exp(if_low, log1m(low) + normal_lpdf(y[t] | mu[2], sigma));
    real was_low = exp(if_low - either);
    target += either;
    low = was_low * stay[1] + (1 - was_low) * (1 - stay[2]);
  }
}
