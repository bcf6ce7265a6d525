# Step-down maxT under complete enumeration. From this folder: Rscript multtest.R
library(multtest)
set.seed(2006)
x <- matrix(round(rnorm(24 * 12, mean = 8), 2), nrow = 24)
x[1:4, c(2, 4, 6, 8, 10)] <- x[1:4, c(2, 4, 6, 8, 10)] + c(4, 2.5, -3, 1.5)
x[5:8, ] <- round(x[5:8, ])  # ties, within a feature and between labellings
x[9, ] <- x[2, ]
gappy <- x
gappy[cbind(c(1, 3, 3, 6, 12, 20), c(2, 1, 8, 5, 12, 7))] <- NA
two <- c(0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 0)
cases <- list(
  t = list(x, two, "t.equalvar"),
  welch = list(x, two, "t"),
  wilcoxon = list(x, two, "wilcoxon"),
  paired = list(x, rep(0:1, 6), "pairt"),
  f = list(x[, 1:9], c(0, 1, 0, 1, 2, 1, 2, 0, 2), "f"),
  t_missing = list(gappy, two, "t.equalvar"),
  welch_missing = list(gappy, two, "t")
)
rows <- lapply(names(cases), function(name) {
  case <- cases[[name]]
  result <- mt.maxT(case[[1]], case[[2]], test = case[[3]], side = "abs", B = 0)
  result <- result[order(result$index), ]
  data.frame(case = name, labels = paste(case[[2]], collapse = ""),
             statistic = signif(result$teststat, 10), p = signif(result$rawp, 10),
             p_maxt = signif(result$adjp, 10),
             values = apply(case[[1]], 1, paste, collapse = " "))
})
write.csv(do.call(rbind, rows), "multtest.csv", row.names = FALSE, quote = FALSE)
