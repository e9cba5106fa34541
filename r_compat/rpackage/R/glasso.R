as_positions <- function(zero, s) {
  if (!length(zero)) return(NULL)
  if (!is.character(zero)) return(zero)
  if (!all(zero %in% colnames(s))) stop("zero names '", setdiff(zero, colnames(s))[1], "', which is no column", call. = FALSE)
  matrix(match(zero, colnames(s)), ncol = if (is.matrix(zero)) ncol(zero) else 2)
}

LARGEST_COPIED <- 500L # variables; the kernel decides what it takes, and this only spares copies that it would decline
LARGEST_FROM_COLD <- 32L # variables; for so few, the way to Python costs more than a path's warm starts save

is_off <- function(flag) identical(flag, FALSE) || identical(flag, 0) || identical(flag, 0L)

# The fit of a small problem, straight from the kernel. NULL if it is anything but plain, so that Python names the cause.
plain_glasso <- function(s, rho, nobs, zero, thr, maxit, penalize.diagonal) {
  kernel <- state$kernel
  shape <- dim(s)
  if (is.null(kernel) || length(shape) != 2L || !is.numeric(s) || !is.numeric(rho)) return(NULL)
  p <- shape[1L]
  if (p != shape[2L] || p > LARGEST_COPIED || !(length(rho) == 1L || identical(dim(rho), shape))) return(NULL)
  if (!is.null(zero) && !(is.numeric(zero) && identical(dim(zero)[-1L], 2L))) return(NULL)
  if (!is.null(nobs) && !(is.numeric(nobs) && length(nobs) == 1L && is.finite(nobs) && nobs > 0)) return(NULL)
  if (!is.numeric(thr) || !is.numeric(maxit) || !is.logical(penalize.diagonal)) return(NULL)
  if (length(thr) != 1L || length(maxit) != 1L || length(penalize.diagonal) != 1L) return(NULL)
  settings <- c(p, length(rho), length(zero) / 2, penalize.diagonal, thr / 10, maxit)
  empty <- double(p * p)
  dim(empty) <- shape
  out <- .C(kernel, settings, as.double(s), as.double(rho), as.double(zero), empty, empty, double(4L), NAOK = TRUE)
  outcome <- out[[7L]]
  if (outcome[1L] == 0) return(NULL)
  list(w = out[[5L]], wi = out[[6L]], loglik = if (is.null(nobs)) NA else -nobs[[1L]] / 2 * outcome[4L], errflag = 0L,
       approx = FALSE, del = outcome[2L], niter = as.integer(outcome[3L]))
}

glasso <- function(s, rho, nobs = NULL, zero = NULL, thr = 1e-4, maxit = 1e4, approx = FALSE,
                   penalize.diagonal = TRUE, start = c("cold", "warm"), w.init = NULL, wi.init = NULL,
                   trace = FALSE) {
  if (!missing(start)) start <- match.arg(start)
  # A caller may hand on an argument that it was not given itself, and reading that would fail.
  if (missing(nobs) || anyNA(nobs)) nobs <- NULL
  zero <- if (!missing(zero)) as_positions(zero, s)
  if (start[1] == "cold" && is_off(approx) && is_off(trace)) {
    fit <- plain_glasso(s, rho, nobs, zero, thr, maxit, penalize.diagonal)
    if (!is.null(fit)) return(fit)
  }
  fit <- in_python("glasso", own_arguments())
  if (is.na(fit$loglik)) fit$loglik <- NA
  fit
}

glassopath <- function(s, rholist = NULL, thr = 1e-4, maxit = 1e4, approx = FALSE, penalize.diagonal = TRUE,
                       w.init = NULL, wi.init = NULL, trace = 1) {
  is_small <- NROW(s) <= LARGEST_FROM_COLD && is.numeric(rholist) && length(rholist) && !anyNA(rholist)
  if (is_small && is_off(approx) && (is_off(trace) || identical(trace, 1))) {
    rholist <- sort(as.double(rholist))
    fits <- lapply(rholist, plain_glasso, s = s, nobs = NULL, zero = NULL, thr = thr, maxit = maxit,
                   penalize.diagonal = penalize.diagonal)
    if (all(lengths(fits) > 0)) {
      if (trace) cat(sprintf("rho = %.7g\n", rev(rholist)), sep = "")
      stacked <- function(name) array(unlist(lapply(fits, `[[`, name)), c(dim(s), length(fits)))
      return(list(w = stacked("w"), wi = stacked("wi"), approx = FALSE, rholist = rholist, errflag = integer(length(fits))))
    }
  }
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
