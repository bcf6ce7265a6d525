# affy's RMA of the invented arrays, with the probe sets as makecdfenv reads them from each CDF.
#   python -m tests.arrays FOLDER && Rscript tests/references/rma.R FOLDER tests/references/rma.csv
suppressMessages({ library(affy); library(makecdfenv) })
arguments <- commandArgs(TRUE)
files <- sort(list.files(file.path(arguments[1], "cel"), full.names = TRUE))
cells <- affyio::read_abatch(files, FALSE, FALSE, FALSE, "HG-T100A", c(80L, 80L), FALSE)
colnames(cells) <- basename(files)
arrays <- new("AffyBatch", exprs = cells, cdfName = "layout", nrow = 80, ncol = 80)
summarise <- function(cdf) {
  assign("layout", make.cdf.env(cdf, cdf.path = arguments[1], verbose = FALSE), globalenv())
  exprs(rma(arrays, verbose = FALSE))
}
expression <- summarise("text.cdf")
stopifnot(all.equal(expression, summarise("binary.cdf")))
write.csv(round(expression, 9), arguments[2], quote = FALSE)
