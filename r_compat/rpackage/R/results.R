# What can be done with the results of a study. Python's results.py makes them.

SHOWN_ROWS <- 10L

# A selection and a study stand for their chosen graph.
graph_of <- function(x) if (inherits(x, c("hdglasso_selection", "hdglasso_study"))) x$best else x

# `kinds` are those of result that the method applies to.
on_result <- function(method, kinds, x, arguments = list(), call = sys.call(sys.parent())) {
  if (!inherits(x, paste0("hdglasso_", kinds))) {
    expected <- paste(gsub("_", " ", kinds), collapse = " or a ")
    stop(as_condition(list(message = paste("this function needs a", expected)), "error", call))
  }
  in_study(method, c(list(x = x), arguments[names(arguments) != "x"]), call)
}

print.hdglasso <- function(x, digits = 3, ...) {
  writeLines(attr(x, "title"))
  table <- as.data.frame(x)
  if (nrow(table)) print(utils::head(table, SHOWN_ROWS), digits = digits, ...)
  if (nrow(table) > SHOWN_ROWS) cat("... as.data.frame() gives all", nrow(table), "rows\n")
  invisible(x)
}

print.hdglasso_case_dropping <- function(x, digits = 2, ...) {
  writeLines(attr(x, "title"))
  print(x$coefficients, digits = digits, ...)
  invisible(x)
}

as.data.frame.hdglasso <- function(x, row.names = NULL, optional = FALSE, ...) as.data.frame(x[[attr(x, "table")]])

as.data.frame.hdglasso_comparison <- function(x, row.names = NULL, optional = FALSE, correction = "max", ...) {
  if (identical(correction, "max")) x$edges else on_result("edges", "comparison", x, list(correction = correction))
}

as.matrix.hdglasso <- function(x, sparse = FALSE, ...) {
  graph <- graph_of(x)
  if (!inherits(graph, "hdglasso_graph")) stop("only a graph has a matrix of weights", call. = FALSE)
  ends <- cbind(match(graph$edges$source, graph$labels), match(graph$edges$target, graph$labels))
  values <- graph$edges$weight
  if (!graph$is_directed) {  # each edge is listed once, and belongs in both triangles
    ends <- rbind(ends, ends[, 2:1, drop = FALSE])
    values <- c(values, values)
  }
  weights <- Matrix::sparseMatrix(ends[, 1], ends[, 2], x = values,
                                  dims = rep(length(graph$labels), 2), dimnames = list(graph$labels, graph$labels))
  if (sparse) weights else Matrix::as.matrix(weights)
}

summary.hdglasso_selection <- function(object, ...) on_result("summary", "selection", object)

graph_at <- function(path, index) on_result("graph_at", "path", path, list(index = index))

# A graph has several statistics at once, and an analysis one at a time.
nodes <- function(x, statistics = NULL, ...) {
  options <- list(...)
  if (inherits(x, "hdglasso_study") && !length(options) && all(statistics %in% names(x$tables$nodes))) {
    table <- data.frame(x$tables$nodes, row.names = "node", check.names = FALSE)  # with the study's own communities
    return(if (is.null(statistics)) table else table[statistics])
  }
  x <- graph_of(x)
  if (inherits(x, "hdglasso_graph")) options$statistics <- statistics else options$statistic <- statistics
  on_result("nodes", c("graph", "bootstrap", "comparison"), x, options)
}

variables <- function(x) on_result("variables", c("graph", "path"), graph_of(x))

predictability <- function(x, rows = NULL) on_result("predictability", "graph", graph_of(x), list(rows = rows))

precision <- function(x, data_units = FALSE) {
  graph <- graph_of(x)
  matrix <- as_sparse(on_result("precision", "graph", graph, list(data_units = data_units)))
  dimnames(matrix) <- list(graph$labels, graph$labels)
  matrix
}

with_attributes <- function(x, attributes) {
  on_result("with_attributes", "graph", graph_of(x), list(attributes = attributes))
}

differences <- function(x, statistic = "strength", communities = NULL) {
  on_result("differences", "bootstrap", x, own_arguments())
}

draws <- function(x, statistic = "edge", communities = NULL) on_result("draws", "bootstrap", x, own_arguments())

# igraph has taken the name communities.
community_stability <- function(x, method = "louvain") on_result("communities", "bootstrap", x, own_arguments())

dimensions <- function(x, method = "louvain") on_result("dimensions", "bootstrap", x, own_arguments())

write_report <- function(x, file) {
  on_result("report", "study", x, list(file = path.expand(file)))
  invisible(file)
}

# The figures are Python's. On a device they are pixels, and in a file also lines and text.
draw_figure <- function(name, kinds, x, file, options, call = sys.call(sys.parent())) {
  if (sum(nzchar(names(options))) < length(options)) stop("name each option of the figure", call. = FALSE)
  names(options)[names(options) == "main"] <- "title"
  figure <- on_result(name, kinds, x, c(options, list(file = if (!is.null(file)) path.expand(file))), call)
  if (is.null(file)) {
    image <- structure(figure$pixels, dim = figure$shape, class = "nativeRaster", channels = 4L)
    before <- graphics::par(mar = rep(0, 4))
    on.exit(graphics::par(before))
    graphics::plot.new()
    graphics::plot.window(c(0, ncol(image)), c(0, nrow(image)), xaxs = "i", yaxs = "i", asp = 1)
    graphics::rasterImage(image, 0, 0, ncol(image), nrow(image))
  }
  invisible(x)
}

plot.hdglasso <- function(x, ..., file = NULL) {
  kinds <- c("graph", "path", "selection", "bootstrap", "case_dropping", "comparison")
  draw_figure("plot", kinds, if (inherits(x, "hdglasso_study")) x$best else x, file, list(...))
  invisible(x)
}

plot_centrality <- function(x, statistics = c("strength", "expected_influence", "closeness", "betweenness"), ...,
                            file = NULL) {
  draw_figure("plot_centrality", "graph", graph_of(x), file, list(statistics = statistics, ...))
}

plot_differences <- function(x, statistic = "strength", ..., file = NULL) {
  draw_figure("plot_differences", "bootstrap", x, file, list(statistic = statistic, ...))
}
