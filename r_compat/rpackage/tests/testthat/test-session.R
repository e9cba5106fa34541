test_that("a saved fit is whole, and can be selected on", {
  for (method in c("mb", "glasso", "ct", "tiger")) {
    fit <- huge(x, method = method, cov.output = TRUE, scr = method == "mb", scr.num = 3, verbose = FALSE)
    saveRDS(fit, file <- tempfile())
    expect_identical(readRDS(file), fit)
    for (criterion in c("ric", "stars", if (method == "glasso") "ebic")) {
      chosen <- suppressWarnings(huge.select(readRDS(file), criterion, rep.num = 4, verbose = FALSE))
      again <- huge(x, chosen$opt.lambda, method = method, scr = method == "mb", scr.num = 3, verbose = FALSE)
      expect_identical(chosen$refit, again$path[[1]])
      expect_equal(chosen[["opt.icov"]], again[["icov"]][[1]], tolerance = 1e-4)
    }
  }
})

test_that("a second selection leaves nothing of the first", {
  fit <- huge.select(huge(x, method = "glasso", verbose = FALSE), "ebic", verbose = FALSE)
  chosen <- huge.select(fit, "ric", verbose = FALSE)
  expect_identical(anyDuplicated(names(chosen)), 0L)
  expect_null(chosen[["opt.index"]])
  expect_identical(chosen$criterion, "ric")
})

test_that("workers give the same bits", {
  wide <- chain(60, 200)
  work <- function(i, data) hdglasso::huge(data[-i, ], nlambda = 3, verbose = FALSE)$beta
  environment(work) <- globalenv()
  expected <- lapply(1:2, work, wide)
  cluster <- parallel::makePSOCKcluster(2)
  on.exit(parallel::stopCluster(cluster))
  expect_identical(parallel::parLapply(cluster, 1:2, work, wide), expected)
  skip_on_os("windows")
  expect_identical(parallel::mclapply(1:2, work, wide, mc.cores = 2), expected)
})

test_that("errors and warnings are conditions, in R's terms", {
  expect_error(glasso(matrix(c(1, .9, .9, .9, 1, -.9, .9, -.9, 1), 3), 0.1), class = "hdglasso_no_solution")
  expect_warning(glasso(0.95^abs(outer(1:30, 1:30, "-")), 0.01, maxit = 1), class = "hdglasso_convergence")
  expect_error(huge(replace(x, 105, NA)), "missing values \\(NA\\) in column 'v2'")
  expect_error(huge(replace(unname(x), 105, Inf)), "column 2$")
  expect_error(huge.npn(cbind(x, nan = 1), "skeptic"), "constant in column 'nan'")
  expect_error(huge(x, lambda.min.ratio = 2), "^lambda.min.ratio must be")
  expect_error(huge(cbind(x, copy = x[, 1]), method = "tiger"), "'v1', 'copy' are duplicates")
  expect_error(huge(x, lambda = -1), "^lambda must be")
  expect_error(glasso(s, 0.1, approx = "no"), "TRUE or FALSE")
  expect_error(glasso(s, 0.1, zero = c(0, 1)), "from 1 to 12")
  expect_error(glasso(s), "rho")
  expect_error(glasso(s, sum), "rho cannot be of type builtin")
  expect_error(huge(iris), "column 'Species' is not")
  expect_identical(conditionCall(tryCatch(huge.ct(x, 0), error = identity)), quote(huge.ct(x, 0)))
})

test_that("tables, sparse matrices and attributes change nothing", {
  expected <- huge(round(100 * x), verbose = FALSE)$beta
  whole <- matrix(as.integer(round(100 * x)), 100)
  for (given in list(whole, as.data.frame(whole), Matrix::Matrix(whole, sparse = TRUE), ts(whole),
                     structure(whole, note = environment(), dimnames = list(NULL, c(NA, "\u907a\u4f1d", 3:12))))) {
    expect_identical(huge(given, verbose = FALSE)$beta, expected)
  }
})

test_that("arguments arrive through dots, do.call and partial names", {
  expected <- glasso(s, 0.1, penalize.diagonal = FALSE)
  expect_identical((function(...) glasso(...))(pen = FALSE, s, 0.1), expected)
  expect_identical(lapply(0.1, glasso, s = s, penalize.diagonal = FALSE)[[1]], expected)
  expect_identical(do.call(glasso, list(rho = 0.1, s, zero = NULL, penalize.diagonal = FALSE)), expected)
  expect_identical((function(w, pairs) glasso(s, 0.1, NA, pairs, penalize.diagonal = FALSE, w.init = w))(), expected)
  expect_identical(glasso(s, 0.1, zero = cbind("v1", "v2")), glasso(s, 0.1, zero = c(1, 2)))
  expect_identical(dim(huge(x, nlambda = 2.5, scr = TRUE, scr.num = 3.9, verbose = FALSE)$idx_mat), c(3L, 12L))
  chosen <- lapply(list(huge(x, method = "glasso", verbose = FALSE)), huge.select, verbose = FALSE)
  expect_identical(chosen[[1]]$criterion, "ebic")
})

test_that("output goes through R", {
  expect_output(fit <- huge(x), "Conducting")
  expect_silent(huge(x, verbose = FALSE))
  expect_output(hdglasso:::print.huge(fit), "Path length: 10")
  expect_output(hdglasso:::print.select(huge.select(fit, verbose = FALSE)), "criterion: ric")
})

test_that("every result draws, and leaves the device as it was", {
  skip_if_not_installed("igraph")
  pdf(NULL)
  on.exit(dev.off())
  before <- par("mfrow", "mar")
  fit <- huge(x, verbose = FALSE)
  hdglasso:::plot.huge(fit, align = TRUE)
  hdglasso:::plot.huge(huge(x, 0.9, verbose = FALSE))
  hdglasso:::plot.select(huge.select(fit, verbose = FALSE))
  hdglasso:::plot.sim(huge.generator(verbose = FALSE))
  expect_true(file.exists(huge.plot(fit$path[[5]], TRUE, "100%d")))
  expect_identical(par("mfrow", "mar"), before)
})

test_that("another package keeps its methods for a class of the same name", {
  printed <- in_fresh_r({
    registerS3method("print", "roc", function(x, ...) writeLines("theirs"))
    library(hdglasso)
    print(structure(list(), class = "roc"))
    print(huge(diag(3), verbose = FALSE))
  })
  expect_identical(substr(printed[1:2], 1, 6), c("theirs", "Model:"))
})

test_that("starting Python draws no random number", {
  printed <- in_fresh_r({
    set.seed(1)
    fit <- hdglasso::glasso(diag(2), 0.1)
    cat(round(runif(1), 7))
  })
  expect_identical(printed, "0.2655087")
})

test_that("an interrupt ends a long fit, and the session goes on", {
  skip_on_os("windows")
  printed <- in_fresh_r({
    x <- matrix(rnorm(600 * 2500), 600)
    fit <- hdglasso::glasso(diag(2), 0.1)
    system(paste("(sleep 2; kill -INT", Sys.getpid(), ")"), wait = FALSE)
    outcome <- tryCatch(hdglasso::huge(x, 1e-3, method = "glasso"), interrupt = function(condition) "stopped")
    Sys.sleep(0.3)
    cat(outcome, hdglasso::glasso(diag(2), 1)$wi[1])
  })
  expect_identical(printed, "stopped 0.5")
})

test_that("a small fit needs no call of Python, and gives what that would", {
  invisible(glasso(s, 0.1))
  cases <- list(list(rho = 0.1, nobs = 100), list(rho = abs(s) / 5, penalize.diagonal = FALSE), list(rho = 0),
                list(rho = 0, zero = rbind(c(1, 3), c(2, 7))))
  for (case in cases) {
    direct <- do.call(hdglasso:::plain_glasso, modifyList(
      list(s = s, nobs = NULL, zero = NULL, thr = 1e-7, maxit = 100, penalize.diagonal = TRUE), case))
    expect_false(is.null(direct))
    expect_equal(direct[1:5], do.call(glasso, c(list(as.data.frame(s), thr = 1e-7), case))[1:5], tolerance = 1e-6)
  }
  expect_equal(glassopath(s, c(0.3, 0.1), thr = 1e-7, trace = 0),
               glassopath(as.data.frame(s), c(0.3, 0.1), thr = 1e-7, trace = 0), tolerance = 1e-6)
  printed <- lapply(list(s, as.data.frame(s)), function(each) capture.output(fit <- glassopath(each, c(0.3, 0.1))))
  expect_identical(printed[[1]], printed[[2]])
})

test_that("what the kernel declines gets Python's message", {
  expect_error(glasso(replace(s, 2, NA), 0.1), "missing|finite")
  expect_error(glasso(replace(s, 2, 0.9), 0.1), "symmetric")
  expect_error(glasso(s, -1), "rho")
  expect_error(glasso(s, 0.1, zero = rbind(c(1, 13))), "zero")
  expect_error(glassopath(s, c(0.1, -1), trace = 0), "rholist")
})
