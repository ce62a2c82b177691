// Poisson counts with more zeros than those would have.
data { int N; vector[N] x; array[N] int<lower=0> y; }
parameters { real alpha; real beta; real<lower=0, upper=1> absent; }
model {
  alpha ~ normal(0, 2);
  beta ~ normal(0, 2);
  for (n in 1:N) {
    real present = log1m(absent) + poisson_log_lpmf(y[n] | alpha + beta * x[n]);
    target += y[n] == 0 ? log_sum_exp(log(absent), present) : present;
  }
}
