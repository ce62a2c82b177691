// Weibull lifetimes, of which some are censored.
data { int N; int M; vector[N] x; vector[N] time; vector[M] x_censored; vector[M] time_censored; }
parameters { real alpha; real beta; real<lower=0> shape; }
model {
  alpha ~ normal(0, 3);
  beta ~ normal(0, 2);
  shape ~ lognormal(0, 1);
  time ~ weibull(shape, exp(alpha + beta * x));
  target += weibull_lccdf(time_censored | shape, exp(alpha + beta * x_censored));
}
