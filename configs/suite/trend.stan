// A random walk that is seen through noise of a known size.
data { int T; vector[T] y; real<lower=0> noise; }
parameters { vector[T] level; real<lower=0> tau; }
model {
  tau ~ lognormal(0, 1);
  level[1] ~ normal(0, 10);
  level[2:T] ~ normal(level[1:(T - 1)], tau);
  y ~ normal(level, noise);
}
