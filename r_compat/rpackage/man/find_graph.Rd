\name{find_graph}
\alias{find_graph}
\title{Find the graph of a table}
\description{
Finds which variables still depend on each other once all the rest are allowed for, and estimates their partial
correlations. Edges are added and dropped by tests, until about a tenth of them are expected to be false. There is no
penalty to choose, and no random number is drawn.
}
\usage{
find_graph(data = NULL, fdr = 0.1, cov = NULL, n_samples = NULL, zeros = NULL, standardize = TRUE,
    missing = "error", transform = NULL, covariates = NULL, subjects = NULL,
    variation = "within", sample_weight = NULL, blocks = NULL, adjust_depth = TRUE,
    reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL, progress = NULL)
}
\arguments{
\item{data}{A data frame, tibble, matrix or sparse matrix, with a row for each case. An ordered factor counts by its
order. A labelled column of haven keeps its codes, loses those that are declared missing, and lends its label to figures
and reports. Keep a time series in its order.}
\item{fdr}{The share of false edges to aim at. It is a target that simulation checks, and not a guarantee.}
\item{cov, n_samples}{A covariance or correlation matrix and its sample size, in place of \code{data}.}
\item{zeros}{Pairs that must have no edge: a matrix of two columns, with names or positions.}
\item{standardize}{Whether to fit the correlations, and not the covariances.}
\item{missing}{\code{"error"}; \code{"pairwise"}, to use the observed rows of each pair; or \code{"complete"}, to use
the complete rows.}
\item{transform}{\code{"polychoric"} for ordinal answers; \code{"clr"} or \code{"mclr"} for compositional counts; or
\code{"shrinkage"}, \code{"truncation"}, \code{"spearman"} or \code{"kendall"} for skewed variables.}
\item{covariates}{What to adjust every variable for: names of columns, or a vector or a table. Factors, text and fully
labelled codes get a mean for each level. Here and below, a column that is named is no variable.}
\item{subjects}{The subject of each row, or the name of that column. Resampling then draws whole subjects.}
\item{variation}{With \code{subjects}, the graph is of the variation \code{"within"} them, of their means
(\code{"between"}), or of all the rows (\code{"pooled"}).}
\item{sample_weight}{A weight for each row, or the name of that column.}
\item{blocks, adjust_depth}{For counts: the table that each column belongs to, such as its kingdom; and whether to
adjust for sequencing depth.}
\item{reverse}{The reverse-keyed items, by name or by their positions among the columns of \code{data}.}
\item{tol, max_iter}{The largest violation of the optimality conditions, and the most sweeps.}
\item{n_threads}{All cores by default. It never changes the result.}
\item{progress}{Whether to show a progress bar. By default it appears after two seconds.}
}
\value{
A graph: a list with \code{edges} (a data frame of \code{source}, \code{target}, \code{weight} and the test statistic
\code{z}), \code{labels}, \code{n_edges}, \code{is_directed}, \code{lambda}, \code{residual}, \code{converged} and
\code{effective_n}. See \code{\link{nodes}}, \code{\link{bootstrap}}, \code{\link{plot.hdglasso}} and
\code{\link{as.matrix.hdglasso}}. It holds the rows of \code{data}, so that it can be resampled after
\code{\link{saveRDS}}.
}
\examples{
graph <- find_graph(swiss)
graph
round(as.matrix(graph), 2)
}
