\name{glasso}
\alias{glasso}
\alias{glassopath}
\title{The graphical lasso}
\description{Estimates a sparse precision matrix at one penalty, or at each of several.}
\usage{
glasso(s, rho, nobs = NULL, zero = NULL, thr = 1e-4, maxit = 1e4, approx = FALSE,
       penalize.diagonal = TRUE, start = c("cold", "warm"), w.init = NULL,
       wi.init = NULL, trace = FALSE)
glassopath(s, rholist = NULL, thr = 1e-4, maxit = 1e4, approx = FALSE,
           penalize.diagonal = TRUE, w.init = NULL, wi.init = NULL, trace = 1)
}
\arguments{
\item{s}{The covariance matrix, used as it is. It may be indefinite.}
\item{rho}{The penalty: a number, a p x p matrix, or a vector that stands for \code{sqrt(outer(rho, rho))}.}
\item{rholist}{Scalar penalties, which are sorted. By default ten even steps up to the largest entry of \code{s}.}
\item{nobs}{The sample size, for \code{loglik}.}
\item{zero}{A matrix with a row for each pair of variables, by number or name, whose entry of \code{wi} must be zero.}
\item{thr}{The optimality residual is at most a tenth of this.}
\item{maxit}{The most sweeps in one attempt at one component.}
\item{approx}{Regress each variable on the others instead. Column j of \code{wi} then holds the coefficients for j.}
\item{penalize.diagonal}{Whether the penalty covers the diagonal.}
\item{start, w.init, wi.init}{A warm start. It changes the time, never the optimum. \code{glassopath} ignores it.}
\item{trace}{Print how each fit went.}
}
\value{
A list. \code{w} is the covariance and \code{wi} its inverse, which is exactly symmetric; from \code{glassopath} they
are arrays whose last axis follows \code{rholist}. \code{loglik} is penalised, \code{del} is the residual,
\code{niter} counts sweeps, and \code{errflag} is 0.
}
\references{Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
Biostatistics 9, 432-441.}
\examples{
fit <- glasso(cor(mtcars), rho = 0.3, zero = c(1, 2))
round(fit$wi[1:4, 1:4], 2)
dim(glassopath(cor(mtcars), trace = 0)$wi)
}
