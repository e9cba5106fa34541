accent <- "#D55E00"

as_igraph <- function(graph) {
  if (!requireNamespace("igraph", quietly = TRUE)) {
    stop("drawing a graph needs igraph: run install.packages(\"igraph\")", call. = FALSE)
  }
  ends <- Matrix::which(graph != 0, arr.ind = TRUE)
  igraph::simplify(igraph::make_graph(t(ends), n = ncol(graph), directed = FALSE))
}

lay_out <- function(graph) {
  network <- as_igraph(graph)
  igraph::layout_with_fr(network)
}

draw_graph <- function(graph, title = NULL, layout = lay_out(graph)) {
  plot(as_igraph(graph), layout = layout, vertex.label = NA, vertex.color = accent, vertex.frame.color = NA,
       vertex.size = max(1.5, min(8, 40 / sqrt(ncol(graph)))), edge.color = "grey45")
  graphics::title(title)
}

draw_sparsity <- function(fit, lambda, sparsity) {
  order <- order(fit$lambda)
  plot(fit$lambda[order], fit$sparsity[order], type = "l", log = if (all(c(fit$lambda, lambda) > 0)) "x" else "",
       xlim = rev(range(fit$lambda, lambda)), ylim = range(fit$sparsity, sparsity), xlab = "lambda",
       ylab = "sparsity level")
  graphics::points(lambda, sparsity, pch = 19, col = accent)
}

draw_matrix <- function(values, title) {
  values <- as.matrix(values)
  graphics::image(t(values[rev(seq_len(nrow(values))), , drop = FALSE]), zlim = c(-1, 1), axes = FALSE, asp = 1,
                  col = grDevices::hcl.colors(101, "RdBu", rev = TRUE), main = title)
}

panels <- function(rows, columns, margins = c(4, 4, 2, 1)) graphics::par(mfrow = c(rows, columns), mar = margins)

# The first graphs to reach 3%, 7% and 15% of the range of sparsity, pushed apart where they coincide.
graphs_to_show <- function(sparsity) {
  if (length(sparsity) <= 3) return(seq_along(sparsity))
  levels <- min(sparsity) + c(0.03, 0.07, 0.15) * diff(range(sparsity))
  shown <- unique(vapply(levels, function(level) which.max(sparsity >= level), 1L))
  shown <- sort(union(shown, min(shown) + 1:2)[1:3])
  shown - max(0, max(shown) - length(sparsity))
}

plot.huge <- function(x, align = FALSE, ...) {
  order <- order(x$lambda, decreasing = TRUE)
  shown <- order[graphs_to_show(x$sparsity[order])]
  before <- if (length(shown) == 3) panels(2, 2) else panels(1, 1 + length(shown))
  on.exit(graphics::par(before))
  draw_sparsity(x, x$lambda[shown], x$sparsity[shown])
  graphics::par(mar = c(0, 0, 2, 0))
  common <- if (align) lay_out(x$path[[shown[length(shown)]]])
  for (i in shown) {
    draw_graph(x$path[[i]], paste("lambda =", signif(x$lambda[i], 3)), if (align) common else lay_out(x$path[[i]]))
  }
  invisible(x)
}

plot.select <- function(x, ...) {
  before <- panels(1, 2, c(0, 0, 2, 0))
  on.exit(graphics::par(before))
  draw_graph(x$refit, paste0("chosen by ", x$criterion, ": ", sum(x$refit != 0) / 2, " edges"))
  graphics::par(mar = c(4, 4, 2, 1))
  draw_sparsity(x, x$opt.lambda, x$opt.sparsity)
  invisible(x)
}

plot.sim <- function(x, ...) {
  before <- panels(2, 2, c(1, 1, 2, 1))
  on.exit(graphics::par(before))
  draw_matrix(x$theta, "adjacency")
  draw_matrix(x$sigma, "covariance")
  draw_graph(x$theta, "graph")
  draw_matrix(x$sigmahat, "sample correlations")
  invisible(x)
}

plot.roc <- function(x, ...) {
  order <- order(x$fp, x$tp)
  plot(x$fp[order], x$tp[order], type = "o", pch = 19, col = accent, ylim = c(0, 1), main = "ROC curve",
       xlab = "false positive rate", ylab = "true positive rate")
  invisible(x)
}

huge.plot <- function(G, epsflag = FALSE, graph.name = "default", cur.num = 1, location = NULL) {
  file <- if (epsflag) file.path(if (is.null(location)) tempdir() else location, paste0(graph.name, cur.num, ".eps"))
  if (epsflag) {
    # The device reads a percent sign as a format, and a leading bar as a command.
    grDevices::postscript(gsub("%", "%%", file.path(normalizePath(dirname(file)), basename(file)), fixed = TRUE),
                          width = 8, height = 8, paper = "special", horizontal = FALSE, onefile = FALSE)
    on.exit(grDevices::dev.off())
  }
  before <- graphics::par(mar = rep(0.5, 4))
  on.exit(graphics::par(before), add = TRUE, after = FALSE)
  draw_graph(G)
  invisible(file)
}
