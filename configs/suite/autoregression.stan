// An autoregression of order P.
data { int T; int P; vector[T] y; }
transformed data {
  matrix[T - P, P] lags;
  for (p in 1:P) lags[:, p] = y[(P + 1 - p):(T - p)];
}
parameters { real alpha; vector[P] phi; real<lower=0> sigma; }
model {
  alpha ~ normal(0, 5);
  phi ~ normal(0, 1);
  sigma ~ exponential(1);
  y[(P + 1):T] ~ normal_id_glm(lags, alpha, phi, sigma);
}
