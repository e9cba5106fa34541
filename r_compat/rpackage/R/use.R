# Puts these functions in place of those of glasso and huge, and back.

replaced <- list(
  glasso = c("glasso", "glassopath"),
  huge = c("huge", "huge.mb", "huge.glasso", "huge.ct", "huge.tiger", "huge.select", "huge.npn", "huge.generator",
           "huge.roc", "huge.inference", "huge.plot"))

# A package that imports a function has its own binding of it, as has the search path.
holders_of <- function(package) {
  importers <- Filter(function(name) package %in% names(getNamespaceImports(name)), loadedNamespaces())
  c(asNamespace(package), lapply(importers, function(name) parent.env(asNamespace(name))),
    lapply(intersect(paste0("package:", package), search()), as.environment))
}

swap <- function(package, from, to) {
  for (holder in holders_of(package)) {
    for (name in replaced[[package]]) {
      if (identical(holder[[name]], from[[name]])) {
        was_locked <- rlang::env_binding_unlock(holder, name)
        holder[[name]] <- to[[name]]
        if (was_locked) rlang::env_binding_lock(holder, name)
      }
    }
  }
}

ours_for <- function(package) mget(replaced[[package]], asNamespace("hdglasso"))

take_over <- function(package, ...) {
  if (isTRUE(state$in_use)) {
    state[[package]] <- mget(replaced[[package]], asNamespace(package))
    swap(package, state[[package]], ours_for(package))
  }
}

use_hdglasso <- function(use = TRUE) {
  if (!isTRUE(use) && !isFALSE(use)) stop("use must be TRUE or FALSE")
  if (use && is.null(state$exchange)) connect()
  before <- state$in_use
  state$in_use <- use
  for (package in names(replaced)) {
    if (is.null(before)) setHook(packageEvent(package, "onLoad"), take_over)
    if (use != isTRUE(before) && isNamespaceLoaded(package)) {
      if (use) take_over(package) else swap(package, ours_for(package), state[[package]])
    }
  }
  invisible(isTRUE(before))
}

.onUnload <- function(libpath) {
  if (isTRUE(state$in_use)) use_hdglasso(FALSE)
}
