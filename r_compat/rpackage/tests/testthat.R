library(testthat)
library(hdglasso)

test_check("hdglasso")
