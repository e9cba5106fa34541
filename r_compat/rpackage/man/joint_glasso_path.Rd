\name{joint_glasso_path}
\alias{joint_glasso_path}
\title{Graphs of several groups}
\description{
Fits a graph to each group, so that they borrow strength from each other.
}
\usage{
joint_glasso_path(data = NULL, groups = NULL, coupling = "group", similarity = 0.5,
    group_weights = NULL, cov = NULL, n_samples = NULL, lambdas = NULL, n_lambdas = 10,
    lambda_min_ratio = NULL, standardize = TRUE, missing = "error", transform = NULL,
    covariates = NULL, subjects = NULL, variation = "within", sample_weight = NULL,
    blocks = NULL, adjust_depth = TRUE, reverse = NULL, tol = 1e-5, max_iter = 10000,
    n_threads = NULL, progress = NULL)
}
\arguments{
\item{data, groups}{A table with the group of each row, or the name of that column; or a named list of tables.}
\item{coupling}{What the penalty draws together: the edges (\code{"group"}), the values of all groups (\code{"fused"}),
or those of consecutive groups (\code{"sequence"}).}
\item{similarity}{The penalty of the coupling, over lambda.}
\item{group_weights}{\code{"equal"}, \code{"sqrt"}, \code{"size"}, or a weight for each group. By default \code{"sqrt"}
if the sizes differ.}
\item{cov, n_samples}{A list of covariance matrices and their sample sizes, in place of \code{data}.}
\item{lambdas, n_lambdas, lambda_min_ratio}{As in \code{\link{glasso_path}}.}
\item{standardize, missing, transform, covariates, subjects, variation, sample_weight}{As in \code{\link{find_graph}}.}
\item{blocks, adjust_depth, reverse, tol, max_iter, n_threads, progress}{As in \code{\link{find_graph}}.}
}
\value{
A path, for \code{\link{select_graph}}. The chosen graph is the mean of its \code{groups}, which is a list of graphs. It
also has \code{shared_edges} and \code{differing_edges}.
}
\references{
Danaher, Wang and Witten (2014). The joint graphical lasso for inverse covariance estimation across multiple classes.
Journal of the Royal Statistical Society B 76.
}
\examples{
fit <- select_graph(joint_glasso_path(iris, "Species"))$best
fit$groups$setosa
fit$shared_edges
}
