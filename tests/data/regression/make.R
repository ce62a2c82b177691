# Writes data.csv, and what R makes of it: designs.json, densities.json and levels.json. Run it in this folder.
icuSetCollate(locale = "en_US")
set.seed(1)
n <- 37
pick <- function(values) sample(rep_len(values, n))
d <- data.frame(
  y = round(rnorm(n, 5, 2), 2), x = round(rnorm(n), 2), z = round(runif(n, 1, 9), 1), w = round(rexp(n) + 0.1, 2),
  f = pick(c("low", "High", "mid")), g = pick(c("b", "a")), h = pick(c("u", "V", "v", "W")),
  k = pick(c(10, 2, 0.5, 100000)), flag = pick(c(TRUE, FALSE)), short = pick(c("T", "F")),
  `my var` = round(rnorm(n), 1), count = rnbinom(n, mu = 12, size = 1), hit = pick(0:1), miss = rpois(n, 3),
  gap = round(rnorm(n), 1), rare = c("only", rep_len(c("p", "q"), n - 1)), check.names = FALSE
)
d$gap[c(1, 9)] <- NA
write.csv(d, "data.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("data.csv", check.names = FALSE)
save <- function(cases, file) {
  lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(15))
  writeLines(c("[", paste(lines, collapse = ",\n"), "]"), file)
}

formulas <- c(
  "y ~ 1", "y ~ x", "y ~ 0 + x", "y ~ x - 1", "y ~ -1 + x + z", "y ~ x - 1 + 1", "y ~ x - 0", "y ~ x + x + z",
  "y ~ x * z", "y ~ z:x + x", "y ~ x:z:w + w:x + z", "y ~ x * z * w - x:z", "y ~ (x + z + w)^2", "y ~ (x + f + g)^3",
  "y ~ (x + z) * (w + g)", "y ~ (x + z):(w + f)", "y ~ x + z - (z - 1)", "y ~ z - z + x:z", "y ~ x:x",
  "y ~ f", "y ~ h", "y ~ 0 + f", "y ~ 0 + f + g", "y ~ 0 + x + g + f", "y ~ f * g", "y ~ f:g", "y ~ 0 + f:g",
  "y ~ f + f:g", "y ~ g + f:g", "y ~ f:g + g", "y ~ 0 + f * g", "y ~ x:f", "y ~ x + x:f", "y ~ f + x:f", "y ~ 0 + x:f",
  "y ~ 0 + x + x:f", "y ~ 0 + x:f + g", "y ~ 0 + x:f + x:g", "y ~ x:f + x:g", "y ~ f:g + f:h", "y ~ x:z + x:f",
  "y ~ f * g * x", "y ~ f:g:h + f:g", "y ~ f * g - f", "y ~ f/g", "y ~ (f + g)/x", "y ~ f/(x + z)", "y ~ g + x %in% g",
  "y ~ f/g/x", "y ~ factor(k)", "y ~ as.factor(hit) * x", "y ~ factor(k * 2)", "y ~ factor(f):z", "y ~ flag",
  "y ~ 0 + flag + x", "y ~ short * x", "y ~ factor(short)", "y ~ I(flag * z)", "y ~ I(x > 0)", "y ~ I(f=='mid'):z",
  "y ~ `my var` * g", "y ~ log(z + `my var`^2) + `x`", "y ~ log(z*w) + log(z/w) + log10( z ) + sqrt(w) + exp(-x)",
  "y ~ I(x^2) + I(-x^2+1) + I(2^-x) + I((x+z)/2) + I(z^w^0.5) + I(x-z-w) + I(x/z*w)",
  "y ~ I(x - .50) + I(x*100000) + I(x*1e-4) + I(x*0.001) + I(x+123456) + I(x+1e3) + I(x*0.1234567890123456789)",
  "y ~ scale(x) * scale(log(z))", "y ~ scale(x) + gap", "y ~ rare + gap", "log(z) ~ x", "I(y/z) ~ x", "y - x ~ w",
  "y ~ x + offset(log(z)) + offset(w)", "y ~ .", "log(y + z) ~ . - rare - h", "y ~ x:w + . + log(z)",
  "y ~ sin(2 * pi * z / 12) + I(x**2) + I(2**-x**2)", "y ~ (x + z + w)**2", "y ~ I(flag == TRUE) + I(short != F)",
  "y ~ I(x > 0 & z < 5) + I(x > 0 | z < 5 & flag) + I(!flag) + I(!x > 0 & !hit)", "y ~ (x > 0) * z", "y ~ !flag",
  "y ~ (flag & hit) + x", "y ~ x + FALSE",
  "y ~ I(gap > 0 | x < 0)", "y ~ I(gap > 0 & x < 0)", "y ~ I(!(gap > 0))", "y ~ x + gap - gap", "y ~ . - gap - rare",
  "y ~ x - gap", "y ~ x - log(gap + 9)"
)
save(lapply(formulas, function(text) {
  frame <- model.frame(as.formula(text), d, drop.unused.levels = TRUE)
  X <- model.matrix(attr(frame, "terms"), frame)
  # Each column is recorded by its sum under weights that tell the rows apart.
  digest <- function(values) drop(crossprod(values, sqrt(seq_len(nrow(X)))))
  offset <- model.offset(frame)
  list(formula = text, rows = nrow(X), names = I(colnames(X)), columns = I(unname(digest(X))),
       response = digest(model.response(frame)), offset = if (is.null(offset)) 0 else digest(offset))
}), "designs.json")

# Each case has the log posterior at a few points, which differ from the product's by one constant.
case <- function(options, names, log_posterior, positive = character(), far = list()) {
  points <- lapply(1:3, function(i) {
    point <- setNames(round(rnorm(length(names), 0, 0.4), 3), names)
    point[positive] <- round(exp(3 * point[positive]), 3)
    as.list(point)
  })
  if (length(far)) points <- c(points, list(modifyList(points[[1]], far)))
  list(options = options, points = points, values = sapply(points, function(p) log_posterior(unlist(p))))
}
lt <- function(x, df, m, s) dt((x - m) / s, df, log = TRUE) - log(s)
line <- c("(Intercept)", "x", "z")
eta <- function(p) drop(cbind(1, d$x, d$z) %*% p[line])
# The data determine every coefficient here, so their default priors are flat.
rate <- function(values) signif(1 / sd(values), 3)
s <- 1 / rate(d$y)
levels_of <- function(name) paste0(name, "[", sort(unique(d[[name]])), "]")
effect <- function(p, name) p[paste0(name, "[", d[[name]], "]")]
spread <- function(p, name, rate) {
  tau <- p[paste0("sd(", name, ")")]
  sum(dnorm(p[levels_of(name)], 0, tau, TRUE)) + dexp(tau, rate, TRUE)
}
wide <- model.matrix(y ~ f * h + x * z, d)
save(list(
  case(list(formula = "y ~ x + z"), c(line, "sigma"), function(p)
    sum(dnorm(d$y, eta(p), p["sigma"], TRUE)) + dexp(p["sigma"], 1 / s, TRUE), "sigma"),
  case(list(formula = "y ~ x + z", priors = list(sigma = 2, intercept = "normal(1, 0.5)", x = "uniform(-9, 9)",
                                                 z = "cauchy(1, 2)")), line, function(p)
    sum(dnorm(d$y, eta(p), 2, TRUE)) + dnorm(p[1], 1, 0.5, TRUE) + dcauchy(p["z"], 1, 2, TRUE)),
  case(list(formula = "y ~ x + z + w + offset(hit)",
            priors = list(w = 1.5, intercept = "student_t(3, 8, 10)", x = "lognormal(0.5, 2)", z = "gamma(3, 2)",
                          sigma = "inv_gamma(2, 3)")), c(line, "sigma"), function(p)
    sum(dnorm(d$y, eta(p) + 1.5 * d$w + d$hit, p["sigma"], TRUE)) + lt(p[1], 3, 8, 10) + dlnorm(p["x"], 0.5, 2, TRUE) +
      dgamma(p["z"], 3, 2, log = TRUE) + dgamma(1 / p["sigma"], 2, 3, log = TRUE) - 2 * log(p["sigma"]),
    c("x", "z", "sigma")),
  case(list(formula = "y ~ f * h + x * z", priors = list(coefficients = "normal(-1, 3)", sigma = "flat")),
       c(colnames(wide), "sigma"), function(p)
    sum(dnorm(d$y, wide %*% p[colnames(wide)], p["sigma"], TRUE)) + sum(dnorm(p[colnames(wide)[-1]], -1, 3, TRUE)),
    "sigma"),
  case(list(formula = "y ~ x + z + offset(w) + (1 | f) + (1 | h)", centered = TRUE),
       c(line, "sigma", "sd(f)", "sd(h)", levels_of("f"), levels_of("h")), function(p)
    sum(dnorm(d$y, eta(p) + d$w + effect(p, "f") + effect(p, "h"), p["sigma"], TRUE)) +
      dexp(p["sigma"], rate(d$y - d$w), TRUE) + spread(p, "f", rate(d$y - d$w)) + spread(p, "h", rate(d$y - d$w)), c("sigma", "sd(f)", "sd(h)")),
  case(list(formula = "y ~ x + z", family = "student_t"), c(line, "sigma", "df"), function(p)
    sum(lt(d$y, p["df"], eta(p), p["sigma"])) + dexp(p["sigma"], 1 / s, TRUE) +
      dgamma(p["df"], 2, 0.1, log = TRUE), c("sigma", "df"), list(df = 300)),
  case(list(formula = "hit ~ x + z", family = "bernoulli"), line, function(p)
    sum(plogis((2 * d$hit - 1) * eta(p), log.p = TRUE)), far = list(z = 200)),
  case(list(formula = "g ~ x + z + (1 | f)", family = "bernoulli", priors = list(group_sd = "exponential(2)")),
       c(line, "sd(f)", levels_of("f")), function(p)
    # Not centred: the density is that of the effects over their standard deviation.
    sum(dbinom(d$g == "b", 1, plogis(eta(p) + effect(p, "f")), TRUE)) + spread(p, "f", 2) +
      3 * log(p["sd(f)"]), "sd(f)"),
  case(list(formula = "cbind(count, miss) ~ x + z", family = "binomial"), line, function(p)
    sum(dbinom(d$count, d$count + d$miss, plogis(eta(p)), TRUE))),
  case(list(formula = "count ~ x + z + offset(log(w))", family = "poisson"), line, function(p)
    sum(dpois(d$count, d$w * exp(eta(p)), TRUE))),
  case(list(formula = "count ~ x + z", family = "negative_binomial", priors = list(dispersion = "uniform(0, 1e7)")),
       c(line, "dispersion"), function(p)
    sum(dnbinom(d$count, size = p["dispersion"], mu = exp(eta(p)), log = TRUE)), "dispersion",
    list(dispersion = 1e6))
), "densities.json")

# Labels in the order of their levels.
labels <- c(
  "<18", "18-64", "65+", ">90", "Ávila", "Basel", "avila", "Zürich", "zoo", "Örebro", "Oslo", "a b", "ab", "a-c", "a_a",
  "a.d", "A", "a", "B", "b", "é", "e", "f", "(0,10]", "[5,9)", "10 mg", "2 mg", "_x", "ß", "st", "Łódź", "Lyon", "Ωmega",
  "Москва", "東京", "x10", "x2", "$5k", "-", "~50"
)
writeLines(jsonlite::toJSON(levels(factor(labels))), "levels.json")
