// A curve that levels off, whose three parameters trade against each other.
data { int N; vector[N] age; vector[N] size; }
parameters { real<lower=0> limit; real<lower=0> rate; real<lower=0, upper=1> share; real<lower=0> sigma; }
model {
  limit ~ lognormal(1, 1);
  rate ~ lognormal(-1, 0.5);
  sigma ~ exponential(1);
  size ~ normal(limit * (1 - share * exp(-rate * age)), sigma);
}
