\name{ising_path}
\alias{ising_path}
\alias{mixed_path}
\title{Graphs of binary and of mixed variables}
\description{
Each variable is regressed on the others. \code{ising_path} is for yes-or-no items, and \code{mixed_path} for Gaussian,
categorical and count variables together. In a mixed graph, an edge to levels without an order has no sign.
}
\usage{
ising_path(data, lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL, rule = "and",
    missing = "error", covariates = NULL, subjects = NULL, variation = "within",
    sample_weight = NULL, reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL,
    progress = NULL)

mixed_path(data, kinds = NULL, lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL,
    rule = NULL, missing = "error", covariates = NULL, subjects = NULL, variation = "within",
    sample_weight = NULL, reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL,
    progress = NULL)
}
\arguments{
\item{data}{As in \code{\link{find_graph}}, and also with text and unordered factors. Of two levels, the larger number
or the word that means yes counts as 1; other words need an ordered factor in \code{ising_path}.}
\item{kinds}{A named vector of \code{"gaussian"}, \code{"categorical"} or \code{"count"}. By default text, unordered
factors, fully labelled codes and any column of two values are categorical, and all others Gaussian.}
\item{lambdas, n_lambdas, lambda_min_ratio, rule}{As in \code{\link{glasso_path}}.}
\item{missing}{\code{"error"} or \code{"complete"}.}
\item{covariates, subjects, variation, sample_weight, reverse}{As in \code{\link{find_graph}}.}
\item{tol, max_iter, n_threads, progress}{As in \code{\link{find_graph}}.}
}
\value{
A path, for \code{\link{select_graph}}. A mixed graph also has the \code{coefficients} of its edges, and \code{signed}
among the columns of \code{edges}.
}
\examples{
cars <- transform(mtcars[c("mpg", "wt", "hp", "am", "carb")], cyl = factor(mtcars$cyl))
select_graph(mixed_path(cars, kinds = c(carb = "count")))

select_graph(ising_path(USJudgeRatings[2:5] > 7.8))
}
