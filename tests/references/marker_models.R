# Makes marker_models.json: small studies, and what edgeR, limma and survival say of them.
# Run `Rscript marker_models.R` in this folder. Made with edgeR 3.40, limma 3.54 and survival 3.5.
suppressMessages({library(edgeR); library(survival)})
set.seed(1)
out <- list()
keep <- function(name, x) {
  cells <- if (is.character(x)) sprintf('"%s"', x) else sub("^NA$", "NaN", sprintf("%.10g", as.numeric(x)))
  out[[name]] <<- sprintf('"%s": [%s]', name, paste(cells, collapse = ","))
}

n <- 24; p <- 40
two <- factor(rep(0:1, n / 2)); three <- factor(rep(0:2, c(6, 8, 10)))
pair <- factor(rep(1:12, each = 2)); batch <- factor(sample(rep(1:3, 8)))
age <- round(rnorm(n, 60, 8) + 4 * (two == 1)); stage <- sample(rep(c("I", "II", "III"), 8))
value <- round(rnorm(n) + age / 10, 2)
time <- ceiling(rexp(n) * 6 * 60 / age) - 1; event <- rbinom(n, 1, 0.75)
for (name in c("two", "three", "pair", "batch")) keep(name, as.integer(get(name)))
for (name in c("age", "stage", "value", "time", "event")) keep(name, get(name))

means <- outer(exp(rnorm(p + 10, 4, 2)), exp(rnorm(n, 0, 0.5)))
means[1:5, two == 1] <- 4 * means[1:5, two == 1]
reads <- matrix(rnbinom(length(means), mu = means, size = exp(rnorm(p + 10, 2))), p + 10)
keep("reads", reads)
library <- DGEList(reads, group = two)
keep("expressed", expressed <- filterByExpr(library))
library <- calcNormFactors(library[expressed, , keep.lib.sizes = FALSE])
keep("factors", library$samples$norm.factors)
fit <- eBayes(lmFit(cpm(library, log = TRUE), model.matrix(~two)), trend = TRUE)
keep("counts.statistic", fit$t[, 2]); keep("counts.effect", fit$coefficients[, 2])

full <- round(matrix(rnorm(n * p), p) * exp(rnorm(p, 0, 0.5)) + outer(rnorm(p), age / 20), 2)
gaps <- full
for (row in 1:20) gaps[row, sample(n, 1 + row %% 2)] <- NA
keep("full", full); keep("gaps", gaps)
models <- list(
  plain = ~two, covariates = ~ two + age + stage + batch, pairs = ~ two + pair,
  three = ~three, three_batches = ~ three + batch, three_covariates = ~ three + age + batch,
  value = ~ value + age + batch
)
for (data in c("full", "gaps")) {
  x <- get(data)
  for (name in names(models)) {
    fit <- suppressWarnings(eBayes(lmFit(x, model.matrix(models[[name]]))))
    case <- paste(data, name, sep = ".")
    if (startsWith(name, "three")) {
      # With gaps, limma's F keeps the whole design's correlations, so it is made from the fits.
      design <- model.matrix(models[[name]])
      without <- suppressWarnings(lmFit(x, design[, -(2:3), drop = FALSE]))
      gain <- without$sigma^2 * without$df.residual - fit$sigma^2 * fit$df.residual
      f <- if (data == "full") topTable(fit, 2:3, Inf, sort.by = "none")$F else gain / 2 / fit$s2.post
      keep(paste0(case, ".statistic"), f)
    } else {
      keep(paste0(case, ".statistic"), fit$t[, 2]); keep(paste0(case, ".effect"), fit$coefficients[, 2])
    }
  }
  for (name in c("time", "time_covariates")) {
    rest <- if (name == "time") "" else "+ age + stage + strata(batch)"
    found <- sapply(1:p, function(row) {
      gene <- x[row, ]
      model <- as.formula(paste("Surv(time, event) ~ gene", rest))
      start <- c(0, if (rest != "") coef(coxph(update(model, . ~ . - gene), subset = !is.na(gene))))
      null <- coxph(model, init = start, iter.max = 0)
      fit <- summary(coxph(model))$conf.int[1, ]
      c(sign(log(fit[1])) * sqrt(null$score), fit[c(1, 3, 4)])
    })
    columns <- c("statistic", "hazard_ratio", "hazard_ratio_low", "hazard_ratio_high")
    for (k in 1:4) keep(paste(data, name, columns[k], sep = "."), found[k, ])
  }
}
fit <- eBayes(lmFit(full[, 1:8], model.matrix(~ two[1:8])))
keep("small.fdr", p.adjust(fit$p.value[, 2], "BH"))
writeLines(c("{", paste(out, collapse = ",\n"), "}"), "marker_models.json")
