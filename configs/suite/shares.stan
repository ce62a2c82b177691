// The shares of many categories, of which some are rare.
data { int C; array[C] int<lower=0> y; }
parameters { simplex[C] theta; }
model {
  theta ~ dirichlet(rep_vector(1, C));
  y ~ multinomial(theta);
}
