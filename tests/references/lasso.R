# Paths and cross-validated deviances. From this folder: Rscript lasso.R
# Needs glmnet 5.0 or later, for Efron's ties, and jsonlite.
library(glmnet)
set.seed(2010)
n <- 48
x <- round(matrix(rnorm(n * 60), n) * rep(1:3, each = n) + rnorm(n) + 5, 2)
z <- cbind(round(x[, 1] + rnorm(n), 2), rbinom(n, 1, 0.5))
signal <- drop(scale(x[, 1] - x[, 2] / 2 + x[, 3] / 3))
noisy <- function() signal + rnorm(n)
ys <- list(
  linear = round(3 * noisy() + 10, 2), logistic = (noisy() > 0.3) * 1,
  multinomial = findInterval(noisy(), c(-0.6, 0.6)), cox = ceiling(6 * rexp(n, exp(signal)))
)
events <- rbinom(n, 1, 0.75)
weights <- round(runif(n, 0.5, 2), 1)
folds <- rep(1:4, length = n)
names <- c(linear = "gaussian", logistic = "binomial", multinomial = "multinomial", cox = "cox")
cases <- list()
for (family in names(ys)) for (plain in c(TRUE, FALSE)) {
  given <- if (plain) x else cbind(z, x)
  factors <- c(rep(0, ncol(given) - 60), rep(1, 60))
  settings <- list(
    given, if (family == "cox") survival::Surv(ys$cox, events) else ys[[family]],
    family = names[[family]], weights = if (plain) rep(1, n) else weights,
    alpha = if (plain) 1 else 0.5, penalty.factor = factors, type.multinomial = "grouped",
    cox.ties = "efron", control = list(thresh = if (family == "cox") 1e-14 else 1e-20, maxit = 1e7)
  )
  lambda <- do.call(glmnet, c(settings, nlambda = 6, lambda.min.ratio = 0.2))$lambda
  cv <- do.call(cv.glmnet, c(settings, list(lambda = lambda, foldid = folds)))
  # cv.glmnet scores with Breslow's ties whatever it fitted with.
  if (family == "cox") cv$cvm <- rowSums(sapply(1:4, function(fold) {
    w <- settings$weights
    trained <- modifyList(settings, list(weights = w[folds != fold], lambda = lambda))
    trained[1:2] <- list(given[folds != fold, ], settings[[2]][folds != fold, ])
    risks <- predict(do.call(glmnet, trained), given)
    on <- function(rows) coxnet.deviance(
      risks[rows, ], settings[[2]][rows, ], weights = w[rows], std.weights = FALSE, cox.ties = "efron"
    )
    (on(1:n) - on(folds != fold)) / sum(w)
  }))
  beta <- cv$glmnet.fit$beta
  cases[[paste(family, if (plain) "plain" else "adjusted")]] <- list(
    # glmnet rescales the penalty factors to a mean of one.
    penalties = lambda / mean(factors), deviance = cv$cvm,
    coefficients = unname(lapply(if (is.list(beta)) beta else list(beta), as.matrix)),
    intercepts = if (family == "cox") 0 else unname(as.matrix(cv$glmnet.fit$a0))
  )
}
study <- list(x = x, z = z, y = ys, events = events, weights = weights, folds = folds - 1)
jsonlite::write_json(c(study, list(cases = cases)), "lasso.json", digits = I(8))
