\name{edge_tests}
\alias{edge_tests}
\title{Tests of partial correlations}
\description{
Tests every pair, and lists the edges that pass at a false discovery rate, with p-values and intervals.
}
\usage{
edge_tests(data, fdr = 0.05, groups = NULL, level = 0.95, transform = NULL, missing = "error",
    covariates = NULL, subjects = NULL, variation = "within", sample_weight = NULL,
    blocks = NULL, adjust_depth = TRUE, reverse = NULL, n_threads = NULL, n_jobs = NULL,
    progress = NULL)
}
\arguments{
\item{fdr}{The false discovery rate. 1 lists every pair.}
\item{groups}{The group of each row, of two. The tests are then of their differences.}
\item{level}{The coverage of the intervals.}
\item{transform, missing}{As in \code{\link{find_graph}}, but without \code{"polychoric"}, rank correlations or
\code{"pairwise"}.}
\item{data, covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse}{As in
\code{\link{find_graph}}.}
\item{n_threads, progress}{As in \code{\link{find_graph}}.}
\item{n_jobs}{As in \code{\link{select_graph}}.}
}
\value{
A data frame of \code{source}, \code{target}, \code{weight}, \code{lower}, \code{upper}, \code{p} and \code{q}, with the
attribute \code{effective_n}.
}
\examples{
edge_tests(swiss)
}
