as_positions <- function(zero, s) {
  if (!length(zero)) return(NULL)
  if (!is.character(zero)) return(zero)
  if (!all(zero %in% colnames(s))) stop("zero names '", setdiff(zero, colnames(s))[1], "', which is no column", call. = FALSE)
  matrix(match(zero, colnames(s)), ncol = if (is.matrix(zero)) ncol(zero) else 2)
}

glasso <- function(s, rho, nobs = NULL, zero = NULL, thr = 1e-4, maxit = 1e4, approx = FALSE,
                   penalize.diagonal = TRUE, start = c("cold", "warm"), w.init = NULL, wi.init = NULL,
                   trace = FALSE) {
  if (!missing(start)) start <- match.arg(start)
  if (!missing(nobs) && anyNA(nobs)) nobs <- NULL
  if (!missing(zero)) zero <- as_positions(zero, s)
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
  if (!missing(zero)) zero <- as_positions(zero, S)
  fit <- in_python("EBICglasso", own_arguments())
  labels <- if (!is.null(colnames(S))) list(colnames(S), colnames(S))
  if (returnAllResults) dimnames(fit$optnet) <- labels else dimnames(fit) <- labels
  fit
}
