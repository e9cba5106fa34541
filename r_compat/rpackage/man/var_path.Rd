\name{var_path}
\alias{var_path}
\title{Graphs of diaries and other time series}
\description{
Fits the graphical vector autoregression: a temporal graph of what predicts what, a contemporaneous graph of the
residuals and, with ten or more subjects, a graph between them.
}
\usage{
var_path(data, subjects = NULL, days = NULL, times = NULL, lags = 1, covariates = NULL,
    sample_weight = NULL, reverse = NULL, lambdas = NULL, n_lambdas = 10,
    lambda_min_ratio = NULL, contemporaneous_lambda = NULL, focus = "temporal",
    missing = "complete", tol = 1e-5, max_iter = 10000, n_threads = NULL, progress = NULL)
}
\arguments{
\item{data}{A row for each occasion.}
\item{subjects, days}{The person and the day of each row, or the name of that column. No lag crosses either.}
\item{times}{The number of the prompt, or its date. A skipped one is a gap. Without it, the rows count as consecutive.}
\item{lags}{How many lags, or which.}
\item{lambdas, n_lambdas, lambda_min_ratio}{The temporal penalties, as in \code{\link{glasso_path}}.}
\item{contemporaneous_lambda}{By default it equals each lambda.}
\item{focus}{The graph that \code{\link{nodes}}, \code{\link{case_dropping}} and \code{\link{compare_networks}} are
about: \code{"temporal"} or \code{"contemporaneous"}.}
\item{missing}{\code{"complete"}, so that a row with a missing value is a gap; or \code{"error"}.}
\item{covariates, sample_weight, reverse, tol, max_iter, n_threads, progress}{As in \code{\link{find_graph}}.}
}
\value{
A path, for \code{\link{select_graph}}. The chosen fit has the graphs \code{temporal}, \code{contemporaneous} and
\code{between}. In the matrix of the temporal graph, an effect leads from the row to the column.
}
\examples{
fit <- select_graph(var_path(diff(log(EuStockMarkets))))$best
fit$temporal
fit$contemporaneous
}
