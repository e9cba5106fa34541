\name{latent_glasso_path}
\alias{latent_glasso_path}
\title{A graph beside hidden factors}
\description{
Fits a sparse graph together with hidden factors, such as a batch or the market.
}
\usage{
latent_glasso_path(data = NULL, rank_penalty = NULL, rank = NULL, cov = NULL, n_samples = NULL,
    lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL, standardize = TRUE,
    missing = "error", transform = NULL, covariates = NULL, subjects = NULL,
    variation = "within", sample_weight = NULL, blocks = NULL, adjust_depth = TRUE,
    reverse = NULL, tol = 1e-5, max_iter = 2000, n_threads = NULL, progress = NULL)
}
\arguments{
\item{rank}{The number of factors. The default choice of \code{\link{select_graph}} takes it for the most that it may
use.}
\item{rank_penalty}{The penalty of the factors, in place of \code{rank}.}
\item{lambdas, n_lambdas, lambda_min_ratio}{As in \code{\link{glasso_path}}.}
\item{data, cov, n_samples, standardize, missing, transform}{As in \code{\link{find_graph}}.}
\item{covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse}{As in \code{\link{find_graph}}.}
\item{tol, max_iter, n_threads, progress}{As in \code{\link{find_graph}}.}
}
\value{
A path, for \code{\link{select_graph}}. The chosen graph also has its \code{rank}, and the loadings as \code{factors}.
}
\references{
Chandrasekaran, Parrilo and Willsky (2012). Latent variable graphical model selection via convex optimization. Annals of
Statistics 40.
}
\examples{
fit <- select_graph(latent_glasso_path(attitude, rank = 1))$best
fit$factors
}
