with_matrices <- function(fit) {
  fit$path <- lapply(fit$path, graph_storage(fit$method))
  if (!is.null(fit[["beta"]])) fit$beta <- lapply(fit$beta, as_sparse)
  if (!is.null(fit[["icov"]])) fit$icov <- lapply(fit$icov, as_dense)
  fit
}

# The four estimators return less than huge() does.
bare <- function(fit) {
  fit <- with_matrices(fit)
  fit[setdiff(names(fit), c("method", "sym"))]
}

huge <- function(x, lambda = NULL, nlambda = NULL, lambda.min.ratio = NULL, method = "mb", scr = NULL,
                 scr.num = NULL, cov.output = FALSE, sym = "or", verbose = TRUE, input.type = "auto") {
  fit <- in_python("huge", own_arguments())
  structure(c(with_matrices(fit), list(data = x)), class = "huge")
}

huge.mb <- function(x, lambda = NULL, nlambda = NULL, lambda.min.ratio = NULL, scr = NULL, scr.num = NULL,
                    idx.mat = NULL, sym = "or", verbose = TRUE, input.type = "auto") {
  bare(in_python("huge.mb", own_arguments()))
}

huge.glasso <- function(x, lambda = NULL, lambda.min.ratio = NULL, nlambda = NULL, scr = NULL, cov.output = FALSE,
                        verbose = TRUE, input.type = "auto") {
  bare(in_python("huge.glasso", own_arguments()))
}

huge.ct <- function(x, nlambda = NULL, lambda.min.ratio = NULL, lambda = NULL, verbose = TRUE, input.type = "auto") {
  bare(in_python("huge.ct", own_arguments()))
}

huge.tiger <- function(x, lambda = NULL, nlambda = NULL, lambda.min.ratio = NULL, sym = "or", verbose = TRUE,
                       input.type = "auto") {
  bare(in_python("huge.tiger", own_arguments()))
}

huge.select <- function(est, criterion = NULL, ebic.gamma = 0.5, stars.thresh = 0.1, stars.subsample.ratio = NULL,
                        rep.num = 20, verbose = TRUE, num.cores = NULL, n = NULL) {
  if (!inherits(est, c("huge", "select"))) stop("est must be a result of huge()")
  fit <- list(x = est[["data"]], lambda = est[["lambda"]], method = est[["method"]], scr = est[["scr"]],
              scr.num = nrow(est[["idx_mat"]]), sym = if (is.null(est[["sym"]])) "or" else est[["sym"]],
              input.type = if (est[["cov.input"]]) "covariance" else "data", cov.output = !is.null(est[["cov"]]))
  choice <- in_python("huge.select", c(fit, own_arguments()[-1]))
  if (is.null(choice[["opt.index"]])) {
    choice$refit <- graph_storage(est$method)(choice$refit)
  } else {
    taken <- c(refit = "path", opt.icov = "icov", opt.cov = "cov")
    for (name in intersect(names(taken), names(choice))) choice[[name]] <- est[[taken[[name]]]][[choice$opt.index]]
  }
  if (!is.null(choice[["merge"]])) choice$merge <- lapply(Filter(Negate(is.null), choice$merge), as_sparse)
  earlier <- c("opt.index", "opt.icov", "opt.cov", "ebic.score", "merge", "variability", names(choice))
  structure(c(unclass(est)[setdiff(names(est), earlier)], choice), class = "select")
}

huge.npn <- function(x, npn.func = "shrinkage", npn.thresh = NULL, verbose = TRUE, na.last = "keep") {
  result <- in_python("huge.npn", own_arguments())
  dimnames(result) <- if (npn.func != "skeptic") {
    dimnames(as.matrix(x))
  } else if (!is.null(colnames(x))) {
    list(colnames(x), colnames(x))
  }
  result
}

huge.generator <- function(n = 200, d = 50, graph = "random", v = NULL, u = NULL, g = NULL, prob = NULL,
                           vis = FALSE, verbose = TRUE) {
  if (is.double(n)) n <- floor(n)
  model <- in_python("huge.generator", list(n = n, d = d, graph = graph, v = v, u = u, g = g, prob = prob))
  omega <- model$v * as_dense(model$theta)
  diag(omega) <- abs(min(eigen(omega, symmetric = TRUE)$values)) + 0.1 + model$u
  unscaled <- solve(omega)
  sigma <- stats::cov2cor(unscaled)
  axes <- eigen(sigma, symmetric = TRUE)
  data <- matrix(stats::rnorm(n * d), n) %*% (sqrt(axes$values) * t(axes$vectors))
  sim <- structure(
    list(data = data, sigma = sigma, sigmahat = stats::cor(data), omega = omega * tcrossprod(sqrt(diag(unscaled))),
         theta = as_symmetric(model$theta), sparsity = length(model$theta$x) / max(d * (d - 1), 1),
         graph.type = graph),
    class = "sim")
  if (verbose) cat("Generating multivariate normal data with the", graph, "graph structure....done\n")
  if (vis) plot.sim(sim)
  sim
}

huge.roc <- function(path, theta, verbose = TRUE) {
  if (!is.list(path) || is.object(path)) stop("path must be a list of graphs, such as huge(x)$path")
  graphs <- list(path = unname(lapply(path, pattern_slots, "each graph of path")), theta = pattern_slots(theta, "theta"))
  roc <- structure(in_python("huge.roc", c(graphs, verbose = verbose)), class = "roc")
  plot.roc(roc)
  roc
}

huge.inference <- function(data, T, adj, alpha = 0.05, type = "Gaussian", method = "score") {
  result <- in_python("huge.inference", own_arguments())
  result$data <- data
  result
}
