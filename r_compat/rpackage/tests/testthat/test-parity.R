skip_if_not_installed("glasso")
skip_if_not_installed("huge")

test_that("the arguments begin with R's own, in R's order and with R's defaults", {
  for (package in c("glasso", "huge")) {
    for (name in getNamespaceExports(package)) {
      theirs <- as.list(formals(getExportedValue(package, name)))
      expect_equal(as.list(formals(getExportedValue("hdglasso", name)))[seq_along(theirs)], theirs, info = name)
    }
  }
})

test_that("glasso and glassopath give R's lists", {
  calls <- list(list(0.1), list(0.1, nobs = 100, penalize.diagonal = 0), list(1:12 / 40), list(abs(s) / 4),
                list(0.1, zero = c(1, 2)), list(0.05, zero = which(abs(s) < 0.1, arr.ind = TRUE)),
                list(0.1, zero = which(s > 2, arr.ind = TRUE)))
  for (arguments in calls) {
    ours <- do.call(glasso, c(list(s), arguments, thr = 1e-9))
    theirs <- do.call(glasso::glasso, c(list(s), arguments[lengths(arguments) > 0], thr = 1e-10))
    expect_identical(lapply(ours, class), lapply(theirs, class))
    expect_equal(ours[1:5], theirs[1:5], tolerance = 1e-6)
  }
  expect_equal(glassopath(s, thr = 1e-9, trace = 0), glasso::glassopath(s, thr = 1e-10, trace = 0), tolerance = 1e-6)
  cold <- glasso(s, 0.2)
  expect_near(glasso(s, 0.1, start = "w", w.init = cold$w, wi.init = cold$wi)$wi, glasso(s, 0.1)$wi, 1e-4)
  expect_equal(glasso(matrix(2), 0.5)$wi, matrix(0.4))
})

test_that("huge has R's fields, storage and graphs", {
  for (method in c("mb", "glasso", "ct", "tiger")) {
    ours <- huge(x, method = method, cov.output = TRUE, verbose = FALSE)
    theirs <- huge::huge(x, method = method, cov.output = TRUE, verbose = FALSE)
    expect_s3_class(ours, "huge")
    expect_true(all(names(theirs) %in% names(ours)))
    expect_identical(ours$data, x)
    expect_identical(class(ours$path[[2]]), class(theirs$path[[2]]))
    if (method == "tiger") next # huge 1.x's is wrong
    for (name in intersect(c(if (method != "mb") "path", "beta", "icov", "cov"), names(theirs))) {
      for (i in seq_along(ours$path)) expect_near(ours[[name]][[i]], theirs[[name]][[i]], 2e-3)
    }
    if (method == "mb") next # huge leaves some faint coefficients at zero
    expect_equal(ours$sparsity, theirs$sparsity)
    expect_equal(ours[["df"]], theirs[["df"]])
  }
  expect_equal(huge.mb(x, idx.mat = matrix(c(1:11, 0), 1), verbose = FALSE)$path[[10]][1, ], c(0, 1, rep(0, 9), 1))
})

test_that("selection draws what huge draws, whatever the generator", {
  on.exit(RNGkind("default"))
  for (kind in c("default", "L'Ecuyer-CMRG")) {
    RNGkind(kind)
    draws <- lapply(list(huge.select, huge::huge.select), function(select) {
      set.seed(3)
      list(select(huge(x, method = "glasso", verbose = FALSE), "stars", rep.num = 5, verbose = FALSE), runif(1))
    })
    fields <- c("opt.index", "opt.lambda", "refit", "opt.icov", "variability")
    expect_equal(draws[[1]][[1]][fields], draws[[2]][[1]][fields], tolerance = 0.02)
    expect_identical(draws[[1]][[2]], draws[[2]][[2]])
  }
})

test_that("the generator gives R's graph, data and random state", {
  for (graph in c("random", "hub", "cluster", "band", "scale-free")) {
    made <- lapply(list(huge.generator, huge::huge.generator), function(generate) {
      set.seed(2)
      c(generate(30, 20, graph, verbose = FALSE), following = runif(1))
    })
    expect_identical(names(made[[1]]), names(made[[2]]))
    for (name in setdiff(names(made[[1]]), "graph.type")) expect_near(made[[1]][[name]], made[[2]][[name]], 1e-8)
  }
})

test_that("npn, roc and inference agree", {
  expect_equal(huge.npn(x, verbose = FALSE), huge::huge.npn(x, verbose = FALSE))
  expect_equal(huge.npn(x, "skeptic", verbose = FALSE), 2 * sin(pi / 6 * cor(x, method = "spearman")))
  fit <- huge(x, method = "glasso", verbose = FALSE)
  truth <- 1 * (abs(outer(1:12, 1:12, "-")) == 1)
  pdf(NULL)
  on.exit(dev.off())
  expect_equal(huge.roc(fit$path, Matrix::Matrix(truth), FALSE)[c("tp", "fp")],
               huge::huge.roc(fit$path, truth, FALSE)[c("tp", "fp")])
  expect_equal(huge.inference(x, fit$icov[[9]], truth), huge::huge.inference(x, fit$icov[[9]], truth),
               ignore_attr = TRUE)
})

test_that("EBICglasso gives qgraph's network", {
  skip_if_not_installed("qgraph")
  expect_equal(EBICglasso(s, 100), qgraph::EBICglasso(s, 100), tolerance = 1e-4)
  expect_equal(EBICglasso(s, 100, zero = c(1, 2), returnAllResults = TRUE)$optnet,
               qgraph::EBICglasso(s, 100, zero = c(1, 2), penalizeMatrix = s^0), tolerance = 1e-4)
})
