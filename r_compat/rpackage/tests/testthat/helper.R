chain <- function(n = 100, p = 12, seed = 1) {
  set.seed(seed)
  x <- matrix(rnorm(n * p), n) %*% chol(0.5^abs(outer(1:p, 1:p, "-")))
  colnames(x) <- paste0("v", 1:p)
  x
}

x <- chain()
s <- cor(x)

expect_near <- function(ours, theirs, within) {
  expect_lt(max(abs(as.matrix(ours) - as.matrix(theirs))), within)
}

# The lines that R code prints in a session of its own.
in_fresh_r <- function(code, ...) {
  script <- tempfile(fileext = ".R")
  writeLines(deparse(substitute(code)), script)
  system2(file.path(R.home("bin"), "Rscript"), shQuote(script), stdout = TRUE, stderr = FALSE, timeout = 120, ...)
}
