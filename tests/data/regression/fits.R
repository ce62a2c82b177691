# Fits regressions to R's own data sets. In the current folder it writes each one's data as N.csv, and
# fits.json with the models and R's estimates and standard errors.
library(MASS)
icuSetCollate(locale = "en_US")
huron <- data.frame(level = c(LakeHuron), year = c(time(LakeHuron)))
huron$era <- ifelse(huron$year < 1924, "early", "late")
census <- data.frame(people = c(uspop), year = c(time(uspop)))
belts <- as.data.frame(Seatbelts)
admissions <- reshape(as.data.frame(UCBAdmissions), idvar = c("Gender", "Dept"), timevar = "Admit", direction = "wide")
sailing <- subset(ships, service > 0)
# Where the likelihood is `skewed`, its mean is well away from its maximum.
case <- function(data, formula, family = "gaussian", skewed = FALSE) as.list(environment())
nb <- "negative_binomial"
cases <- list(
  case(huron, "level ~ 0 + era"), case(huron, "level ~ 0 + year"), case(huron, "level ~ year + I(year^2)"),
  case(huron, "level ~ 0 + era + offset(100 * year)"), case(census, "people ~ year + I(year^2)"),
  case(mtcars, "mpg ~ disp + I(disp^2) + I(disp^3)"), case(mtcars, "mpg ~ ."), case(mtcars, "mpg ~ wt * hp * qsec"),
  case(mtcars, "mpg ~ wt + hp + I(wt + hp) + qsec"), case(longley, "Employed ~ ."), case(cement, "y ~ ."),
  case(women, "weight ~ height + I(height^2) + I(height^3)"), case(trees, "Volume ~ 0 + Girth * Height"),
  case(pressure, "pressure ~ temperature + I(temperature^2) + I(temperature^3) + I(temperature^4)"),
  case(iris, "Petal.Length ~ 0 + Species * Sepal.Length"), case(npk, "yield ~ block + N * P * K"),
  case(airquality, "Ozone ~ . - Solar.R"), case(morley, "I(Speed + 299000) ~ 0 + factor(Expt)"),
  case(swiss, "Fertility ~ ."), case(rock, "log(perm) ~ area + peri + shape"), case(Boston, "medv ~ ."),
  case(warpbreaks, "breaks ~ wool * tension", "poisson"), case(InsectSprays, "count ~ 0 + spray", "poisson"),
  case(belts, "drivers ~ 0 + factor(law) + offset(log(kms * 1e6))", "poisson"),
  case(Insurance, "Claims ~ 0 + Age + Group + offset(log(Holders))", "poisson"),
  case(sailing, "incidents ~ type + year + period + offset(log(service))", "poisson"),
  case(quakes, "stations ~ mag + I(mag^2) + I(mag^3)", "poisson"),
  case(admissions, "cbind(Freq.Admitted, Freq.Rejected) ~ 0 + Dept * Gender", "binomial"),
  case(menarche, "cbind(Menarche, Total - Menarche) ~ Age + I(Age^2) + I(Age^3)", "binomial", skewed = TRUE),
  case(infert, "case ~ spontaneous + induced + parity", "bernoulli"),
  case(rbind(Pima.tr, Pima.te), "type ~ . + I(age^2)", "bernoulli"),
  case(biopsy, "class ~ V1 + V3 + V6 + I(V6^2)", "bernoulli", skewed = TRUE),
  case(belts, "drivers ~ law + PetrolPrice + log(kms)", nb), case(belts, "front ~ 0 + factor(law)", nb),
  case(quine, "Days ~ Eth + Sex + Age + Lrn", nb), case(warpbreaks, "breaks ~ wool + tension", nb),
  case(quakes, "stations ~ mag + depth", nb), case(epil, "y ~ lbase * trt + lage + V4", nb),
  case(Traffic, "y ~ limit + year", nb), case(Melanoma, "time ~ 0 + factor(status)", nb)
)
fits <- lapply(seq_along(cases), function(i) with(cases[[i]], {
  file <- paste0(i, ".csv")
  write.csv(data, file, row.names = FALSE)
  data <- read.csv(file, stringsAsFactors = TRUE)
  fit <- switch(family,
    gaussian = lm(formula, data), poisson = glm(formula, poisson, data),
    negative_binomial = glm.nb(as.formula(formula), data), glm(formula, binomial, data)
  )
  table <- summary(fit)$coefficients[, 1:2, drop = FALSE]
  if (family == nb) table <- rbind(table, dispersion = c(fit$theta, fit$SE.theta))
  list(model = list(name = as.character(i), kind = "regression", data = file, formula = formula, family = family),
       skewed = skewed, names = I(rownames(table)), estimates = I(unname(table[, 1])), errors = I(unname(table[, 2])))
}))
writeLines(jsonlite::toJSON(fits, auto_unbox = TRUE, digits = I(15)), "fits.json")
