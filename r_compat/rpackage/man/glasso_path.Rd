\name{glasso_path}
\alias{glasso_path}
\alias{neighborhood_path}
\alias{graph_at}
\title{Penalised graphs along a path}
\description{
The graphical lasso, and the neighbourhood selection of Meinshausen and Buhlmann, at several penalties. \code{graph_at}
takes one graph from any path.
}
\usage{
glasso_path(data = NULL, cov = NULL, n_samples = NULL, lambdas = NULL, n_lambdas = 10,
    lambda_min_ratio = NULL, weights = NULL, common_weight = 1, zeros = NULL,
    penalize_diagonal = TRUE, standardize = TRUE, missing = "error", transform = NULL,
    covariates = NULL, subjects = NULL, variation = "within", sample_weight = NULL,
    blocks = NULL, adjust_depth = TRUE, reverse = NULL, tol = 1e-5, max_iter = 10000,
    n_threads = NULL, progress = NULL)

neighborhood_path(data = NULL, cov = NULL, n_samples = NULL, lambdas = NULL, n_lambdas = 10,
    lambda_min_ratio = NULL, rule = "or", screen = NULL, weights = NULL, common_weight = 1,
    zeros = NULL, missing = "error", transform = NULL, covariates = NULL, subjects = NULL,
    variation = "within", sample_weight = NULL, blocks = NULL, adjust_depth = TRUE,
    reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL, progress = NULL)

graph_at(path, index)
}
\arguments{
\item{data, cov, n_samples, zeros, standardize, missing, transform}{As in \code{\link{find_graph}}.}
\item{covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse}{As in \code{\link{find_graph}}.}
\item{tol, max_iter, n_threads, progress}{As in \code{\link{find_graph}}.}
\item{lambdas}{The penalties. By default a log-spaced grid, down from the first empty graph.}
\item{n_lambdas, lambda_min_ratio}{The length of that grid, and its last value over its first, which is 0.1 by default.}
\item{weights, common_weight}{A symmetric matrix that multiplies the penalty. If it is sparse, the pairs that it does
not store get \code{common_weight}.}
\item{penalize_diagonal}{\code{TRUE} as in glasso and huge, and \code{FALSE} as in qgraph.}
\item{rule}{Whether an edge needs a coefficient at one end (\code{"or"}) or at both (\code{"and"}).}
\item{screen}{Regress each variable on only so many others, those that correlate most with it.}
\item{path, index}{A path, and the position of one of its \code{lambdas}, from 1.}
}
\value{
A path, for \code{\link{select_graph}}: a list with \code{lambdas}, a \code{summary} of each fit, \code{method},
\code{n_samples} and \code{n_dropped}. \code{graph_at} gives a graph, as \code{\link{find_graph}} does.
}
\references{
Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso. Biostatistics 9.
}
\examples{
path <- glasso_path(swiss)
path
graph_at(path, 3)
}
