// A multinomial logit, whose first category is the baseline.
data { int N; int K; int C; matrix[N, K] X; array[N] int<lower=1, upper=C> y; }
parameters { vector[C - 1] alpha; matrix[K, C - 1] beta; }
model {
  alpha ~ normal(0, 2);
  to_vector(beta) ~ normal(0, 2);
  y ~ categorical_logit_glm(X, append_row(0, alpha), append_col(rep_vector(0, K), beta));
}
