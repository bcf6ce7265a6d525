# Cox models, curves and concordance. From this folder: Rscript survival.R
# Needs survival and jsonlite.
library(survival)
set.seed(1972)
n <- 70
x <- round(matrix(rnorm(n * 5), n) + rnorm(n) + 4, 1)
time <- floor(8 * rexp(n, exp(0.6 * (x[, 1] - x[, 2]))))
event <- rbinom(n, 1, 0.7)
group <- rep(1:3, length = n)
y <- Surv(time, event)
tight <- coxph.control(eps = 1e-11, iter.max = 100)
summarise <- function(fit) list(
  coefficients = unname(coef(fit)), covariance = fit$var, log_likelihood = fit$loglik[2],
  residuals = unname(residuals(fit))
)
plain <- coxph(y ~ x[, 1:3], control = tight)
risks <- drop(x[, 1:3] %*% coef(plain))
baseline <- basehaz(plain, centered = FALSE)
curve <- survfit(y ~ 1)
harrell <- concordance(y ~ x[, 1], reverse = TRUE, influence = 1)
jsonlite::write_json(list(
  x = x, time = time, event = event, group = group, plain = summarise(plain),
  strata = summarise(coxph(y ~ x[, 1:3] + strata(group) + offset(x[, 4] / 5), control = tight)),
  ridge = summarise(coxph(y ~ x[, 1] + ridge(x[, 2:3], theta = 7, scale = FALSE), control = tight)),
  baseline = as.list(baseline),
  curve = unclass(curve)[c("time", "n.risk", "n.event", "n.censor", "surv", "lower", "upper")],
  harrell = list(c = harrell$concordance, variance = harrell$var, influence = harrell$dfbeta)
), "survival.json", digits = I(11), auto_unbox = TRUE, na = "null")
