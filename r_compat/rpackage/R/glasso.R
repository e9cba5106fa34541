glasso <- function(s, rho, nobs = NULL, zero = NULL, thr = 1e-4, maxit = 1e4, approx = FALSE,
                   penalize.diagonal = TRUE, start = c("cold", "warm"), w.init = NULL, wi.init = NULL,
                   trace = FALSE) {
  if (!missing(start)) start <- match.arg(start)
  fit <- in_python("glasso", own_arguments())
  if (is.na(fit$loglik)) fit$loglik <- NA
  fit
}

glassopath <- function(s, rholist = NULL, thr = 1e-4, maxit = 1e4, approx = FALSE, penalize.diagonal = TRUE,
                       w.init = NULL, wi.init = NULL, trace = 1) {
  in_python("glassopath", own_arguments())
}

EBICglasso <- function(S, n, gamma = 0.5, penalize.diagonal = FALSE, nlambda = 100, lambda.min.ratio = 0.01,
                       returnAllResults = FALSE, checkPD = TRUE, penalizeMatrix = NULL, countDiagonal = FALSE,
                       refit = FALSE, threshold = FALSE, verbose = TRUE, zero = NULL, thr = 1e-4, maxit = 1e4) {
  fit <- in_python("EBICglasso", own_arguments())
  labels <- if (!is.null(colnames(S))) list(colnames(S), colnames(S))
  if (returnAllResults) dimnames(fit$optnet) <- labels else dimnames(fit) <- labels
  fit
}
