# DLDA, shrunken centroids and the trend tests. From this folder: Rscript classifiers.R
# Needs sfsmisc, pamr and clinfun.
set.seed(2002)
y <- rep(1:3, c(14, 10, 12))
x <- matrix(round(rnorm(36 * 40, mean = 7, sd = rep(1:4 / 2, each = 360)), 2), nrow = 36)
for (k in 1:3) x[y == k, 1:3 + 3 * k] <- x[y == k, 1:3 + 3 * k] + 0.5
train <- seq_along(y) %% 3 != 0
folds <- rep(1:4, length = sum(train))
data <- list(x = t(x[train, ]), y = factor(y[train]))
invisible(capture.output({
  fit <- pamr::pamr.train(data, remove.zeros = FALSE)
  cv <- pamr::pamr.cv(fit, data, folds = split(seq_along(folds), folds))
}))
amounts <- c(1.2, 3.4, 2.2, 5.1, 0.7, 4.4, 2.9, 6.3, 3.8, 5.6, 7.7, 2.5)
jonckheere <- clinfun::jonckheere.test(c(amounts, 1:100 * 0.071), c(rep(1:3, each = 4), rep(c(1:3, 3), 25)))
trend <- prop.trend.test(c(3, 9, 14, 20), c(25, 24, 26, 25))
values <- list(
  x = t(x), y = y - 1, train = train * 1, folds = folds - 1,
  dlda = sfsmisc::diagDA(x[train, ], y[train], x[!train, ], pool = TRUE) - 1,
  thresholds = fit$threshold, cv_errors = round(cv$error * sum(train)),
  posterior = t(pamr::pamr.predict(fit, t(x[!train, ]), 0.6, type = "posterior")),
  amounts = amounts, jonckheere = c(jonckheere$statistic, jonckheere$p.value),
  trend = c(trend$statistic, trend$p.value)
)
writeLines(paste(names(values), sapply(values, paste, collapse = " ")), "classifiers.txt")
