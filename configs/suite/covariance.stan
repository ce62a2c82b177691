// The scales and correlations of a multivariate normal.
data { int N; int K; array[N] vector[K] y; }
parameters { vector[K] mu; vector<lower=0>[K] sigma; cholesky_factor_corr[K] L; }
model {
  mu ~ normal(0, 10);
  sigma ~ lognormal(0, 1.5);
  L ~ lkj_corr_cholesky(2);
  y ~ multi_normal_cholesky(mu, diag_pre_multiply(sigma, L));
}
