# Square sparse matrices cross as the list of their slots.

as_sparse <- function(slots) {
  size <- length(slots$p) - 1L
  Matrix::sparseMatrix(i = slots$i, p = slots$p, x = slots$x, dims = c(size, size), index1 = FALSE)
}

as_symmetric <- function(slots) Matrix::forceSymmetric(as_sparse(slots))

as_dense <- function(slots) {
  size <- length(slots$p) - 1L
  dense <- matrix(0, size, size)
  dense[cbind(slots$i + 1L, rep.int(seq_len(size), diff(slots$p)))] <- slots$x
  dense
}

# Each method of huge stores its graphs in its own way.
graph_storage <- function(method) switch(method, glasso = as_dense, ct = as_symmetric, as_sparse)

pattern_slots <- function(graph, name) {
  if (is.data.frame(graph)) graph <- as.matrix(graph)
  if (length(dim(graph)) != 2 || anyNA(graph)) stop(name, " must be a matrix without missing values", call. = FALSE)
  at <- Matrix::which(graph != 0, arr.ind = TRUE)
  at <- at[order(at[, 2], at[, 1]), , drop = FALSE]
  list(i = at[, 1] - 1L, p = c(0L, cumsum(tabulate(at[, 2], ncol(graph)))), rows = nrow(graph))
}
