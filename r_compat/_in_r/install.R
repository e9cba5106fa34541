# Arguments: the package's sources, a file for the outcome and, if there is a third, the library.
arguments <- commandArgs(TRUE)

usual_library <- function() {
  if (file.access(.libPaths()[1], 2) == 0) return(.libPaths()[1])
  own <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1])
  dir.create(own, recursive = TRUE, showWarnings = FALSE)
  own
}

r_cmd <- function(...) {
  suppressWarnings(system2(file.path(R.home("bin"), "R"), c("CMD", ...), stdout = TRUE, stderr = TRUE))
}

is_installed <- function(names) nzchar(vapply(names, function(name) system.file(package = name), ""))

# The vignette is optional: it needs knitr and markdown, and Python's plot extra.
with_vignette <- function(sources) {
  if (!all(is_installed(c("knitr", "markdown")))) return(sources)
  before <- setwd(dirname(sources))
  on.exit(setwd(before))
  r_cmd("build", shQuote(basename(sources)))
  c(list.files(getwd(), "[.]tar[.]gz$", full.names = TRUE), sources)[1]
}

install <- function(sources, library) {
  .libPaths(c(library, .libPaths()))
  needed <- c("reticulate", "rlang", "Matrix")
  absent <- needed[!is_installed(needed)]
  if (length(absent)) stop("R lacks ", toString(absent), ": in R, run install.packages(", deparse(absent), ")")
  if (file.access(library, 2) != 0) stop(library, " cannot be written to; pass another with --library")
  # The working folder names the library, because R CMD splits its arguments at spaces and quotes.
  setwd(library)
  Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  log <- r_cmd("INSTALL", "-l", ".", shQuote(with_vignette(sources)))
  if (!is.null(attr(log, "status"))) stop(paste(log, collapse = "\n"))
  loadNamespace("hdglasso", library)$glasso(diag(2), 0.1)
  library
}

outcome <- try(install(arguments[1], if (length(arguments) > 2) arguments[3] else usual_library()), silent = TRUE)
failed <- inherits(outcome, "try-error")
writeLines(enc2utf8(if (failed) conditionMessage(attr(outcome, "condition")) else outcome), arguments[2], useBytes = TRUE)
quit(status = failed)
