# Every call goes to Python as serialised bytes, and comes back so. No result holds a handle.

state <- new.env()

.onLoad <- function(libname, pkgname) {
  state$process <- Sys.getpid()
  register_methods()
}

to_bytes <- function(value) serialize(value, NULL, xdr = FALSE, version = 2)

# One of the caller's own statistics, of a resample's graph. Its error must not pass through Python.
evaluate_statistic <- function(number, graph) {
  tryCatch({
    values <- state$functions[[number]](graph)
    if (!is.numeric(values) && !is.logical(values)) stop("it must give numbers")
    list(values = as.double(values), names = as_names(names(values)), error = NULL)
  }, error = function(error) list(error = enc2utf8(conditionMessage(error))))
}

answer_python <- function(request) {
  request <- unserialize(request)
  asked <- switch(request[[1]], runif = stats::runif, sample.int = sample.int, statistic = evaluate_statistic)
  to_bytes(do.call(asked, request[[2]]))
}

# Python starts on first need. If reticulate is running one already, that one serves.
connect <- function() {
  record <- system.file("python", package = "hdglasso")
  python <- if (nzchar(record)) readLines(record, encoding = "UTF-8")
  if (reticulate::py_available()) {
    advice <- paste0("This session already runs ", reticulate::py_config()$python,
                     ". Install hdglasso in it, or call hdglasso before anything else starts Python.")
  } else {
    advice <- "In a shell, run `hdglasso install-r` again."
    if (!is.null(python)) {
      if (!file.exists(python)) stop(python, ", which hdglasso is bound to, is gone. ", advice, call. = FALSE)
      before <- Sys.getenv("RETICULATE_PYTHON", NA)
      on.exit(if (is.na(before)) Sys.unsetenv("RETICULATE_PYTHON") else Sys.setenv(RETICULATE_PYTHON = before))
      Sys.setenv(RETICULATE_PYTHON = python)
    }
  }
  state$exchange <- tryCatch(
    reticulate::import("hdglasso.r_compat._in_r.bridge")$connect(
      unname(getNamespaceVersion("hdglasso")), answer_python),
    error = function(error) {
      stop("hdglasso could not start in Python: ", trimws(conditionMessage(error)), "\n", advice, call. = FALSE)
    })
  # Where R cannot load the kernels as a library of its own, every fit goes through Python.
  file <- reticulate::import("hdglasso.r_compat._in_r.bridge")$kernel_file()
  state$kernel <- tryCatch(getNativeSymbolInfo("hdglasso_glasso", dyn.load(file))$address, error = function(error) NULL)
}

# A forked worker shares the machine with its siblings.
thread_limit <- function() getOption("hdglasso.threads", if (Sys.getpid() != state$process) 1L)

as_plain <- function(value, name, call) {
  if (is.data.frame(value)) {
    text <- names(value)[!vapply(value, function(column) is.numeric(column) || is.logical(column), NA)]
    if (length(text)) stop(simpleError(paste0(name, " must be numeric, but column '", text[1], "' is not"), call))
  }
  if (is.data.frame(value) || isS4(value)) value <- as.matrix(value)
  if (is.factor(value)) value <- as.character(value)
  if (is.list(value)) return(lapply(value, as_plain, name, call))
  if (!typeof(value) %in% c("NULL", "logical", "integer", "double", "character")) {
    stop(simpleError(paste(name, "cannot be of type", typeof(value)), call))
  }
  if (!is.null(attributes(value))) attributes(value) <- if (length(dim(value)) > 1) list(dim = dim(value))
  if (is.character(value)) enc2utf8(value) else value
}

as_condition <- function(told, kind, call) {
  structure(class = c(told$class, paste0("hdglasso_", kind), kind, "condition"),
            list(message = told$message, call = call))
}

# The first argument is the data, whose column names the messages use.
in_python <- function(name, arguments, call = sys.call(sys.parent())) {
  labels <- if (length(arguments)) colnames(arguments[[1]])
  for (each in names(arguments)) {
    value <- arguments[[each]]
    if (!is.null(value)) arguments[[each]] <- as_plain(value, each, call)
  }
  joined <- if (!is.null(labels)) paste(enc2utf8(labels), collapse = "\x1f")
  ask_python(list(name = name, arguments = arguments, labels = joined, is_study = FALSE), call)
}

ask_python <- function(request, call) {
  if (is.null(state$exchange)) connect()
  request$threads <- as_plain(thread_limit(), "the option hdglasso.threads", call)
  reply <- unserialize(state$exchange(to_bytes(request)))
  if (!is.null(reply[["interrupted"]])) {
    signalCondition(structure(list(), class = c("interrupt", "condition")))
    invokeRestart("abort")
  }
  if (nzchar(reply[["printed"]])) cat(reply[["printed"]])
  for (told in reply[["warnings"]]) warning(as_condition(told, "warning", call))
  if (!is.null(reply[["error"]])) stop(as_condition(reply[["error"]], "error", call))
  reply[["value"]]
}

# R's own functions round these, so n / log(n) is a usual scr.num.
whole_counts <- function(arguments) {
  for (name in names(arguments)[names(arguments) %in% c("scr.num", "rep.num", "maxit", "nlambda")]) {
    if (is.double(arguments[[name]])) arguments[[name]] <- (if (name == "nlambda") ceiling else floor)(arguments[[name]])
  }
  arguments
}

# The arguments that the calling function was given, by name. Python has the same defaults for the others.
own_arguments <- function() {
  caller <- sys.function(sys.parent())
  given <- match.call(caller, sys.call(sys.parent()), envir = parent.frame(2))
  frame <- parent.frame()
  passed <- intersect(names(given)[-1], names(formals(caller)))
  # Several functions have an argument called missing, so the function goes by its full name.
  for (name in passed) if (eval(as.call(list(base::missing, as.name(name))), frame)) passed <- passed[passed != name]
  dots <- if ("..." %in% names(formals(caller))) eval(quote(list(...)), frame)
  if (sum(nzchar(names(dots))) < length(dots)) stop("name each argument after the criterion", call. = FALSE)
  c(whole_counts(mget(as.character(passed), frame)), dots)
}
