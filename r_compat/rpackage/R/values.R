# Takes the arguments of a study apart into plain vectors and lists. Python's values.py puts them together again.

without_declared_gaps <- function(x) {
  values <- as.vector(unclass(x))
  limits <- attr(x, "na_range")
  values[values %in% attr(x, "na_values")] <- NA
  if (!is.null(limits)) values[which(values >= limits[1] & values <= limits[2])] <- NA
  values
}

type_of <- function(x) {
  if (is.ordered(x)) return("ordered")
  if (is.factor(x)) return("factor")
  if (is.character(x)) return("text")
  if (inherits(x, "POSIXct")) "time" else "numbers"
}

vector_for_python <- function(x, name) {
  description <- attr(x, "label", exact = TRUE)
  value_labels <- if (inherits(x, "haven_labelled")) attr(x, "labels")
  value_labels <- value_labels[!is.na(value_labels)]
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (!is.atomic(x) || is.complex(x) || is.raw(x) || NCOL(x) != 1) {
    stop(name, " must hold numbers, text, a factor or dates", call. = FALSE)
  }
  entry_names <- as_names(names(x))
  if (inherits(x, "haven_labelled")) x <- without_declared_gaps(x)
  if (inherits(x, "integer64") && requireNamespace("bit64")) {
    x <- if (all(abs(x) < 2^53, na.rm = TRUE)) as.double(x) else as.character(x)  # long ids must stay apart
  }
  if (inherits(x, "Date")) x <- as.POSIXct(x)

  type <- type_of(x)
  levels <- NULL
  if (is.factor(x) || is.character(x)) {
    levels <- setdiff(if (is.factor(x)) levels(x) else x, NA)
    x <- match(as.character(x), levels)
    value_labels <- value_labels[value_labels %in% levels]
    if (length(value_labels)) value_labels <- stats::setNames(match(value_labels, levels), names(value_labels))
  }
  list(.kind = "vector", type = type, values = as.vector(unclass(x)), levels = if (length(levels)) enc2utf8(levels),
       codes = if (length(value_labels)) as.double(value_labels),
       labels = if (length(value_labels)) enc2utf8(names(value_labels)), names = entry_names,
       description = if (is.character(description) && length(description) == 1) enc2utf8(unname(description)))
}

as_names <- function(names) if (is.character(names)) enc2utf8(names)

frame_for_python <- function(x) {
  columns <- Map(function(column, name) vector_for_python(unname(column), paste0("column '", name, "'")), x, names(x))
  list(.kind = "frame", columns = unname(columns), names = as_names(names(x)), rows = as_names(attr(x, "row.names")))
}

matrix_for_python <- function(x, name) {
  if (inherits(x, "sparseMatrix")) {
    general <- methods::as(methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix"), "dMatrix")
    values <- list(x = general@x, i = general@i, p = general@p, shape = dim(x))
  } else {
    values <- as_plain(if (isS4(x) && is.matrix(x)) x@.Data else x, name, NULL)
  }
  list(.kind = "matrix", values = values, names = as_names(colnames(x)), rows = as_names(rownames(x)))
}

for_python <- function(value, name) {
  if (is.null(value)) return(NULL)
  if (inherits(value, "hdglasso_filtered")) value <- value$data
  if (inherits(value, "hdglasso")) return(c(.kind = "result", attr(value, "saved")))
  if (is.function(value)) {
    state$functions <- c(state$functions, value)
    return(list(.kind = "function", number = length(state$functions)))
  }
  if (is.matrix(value) && is.character(value) && name == "data") value <- as.data.frame(value)
  if (is.data.frame(value)) return(frame_for_python(value))
  if (length(dim(value)) == 2) return(matrix_for_python(value, name))
  if (is.list(value) && !inherits(value, "POSIXlt")) {
    items <- unname(lapply(unclass(value), for_python, name))
    return(list(.kind = "list", items = items, names = as_names(names(value))))
  }
  vector_for_python(value, name)
}
