\name{EBICglasso}
\alias{EBICglasso}
\title{The graphical lasso with the lowest EBIC}
\description{Fits a path to the correlations, and returns the partial correlations of its best graph.}
\usage{
EBICglasso(S, n, gamma = 0.5, penalize.diagonal = FALSE, nlambda = 100,
           lambda.min.ratio = 0.01, returnAllResults = FALSE, checkPD = TRUE,
           penalizeMatrix = NULL, countDiagonal = FALSE, refit = FALSE,
           threshold = FALSE, verbose = TRUE, zero = NULL, thr = 1e-4, maxit = 1e4)
}
\arguments{
\item{S}{A covariance or correlation matrix.}
\item{n}{The sample size.}
\item{gamma}{The extra price of an edge; 0 gives BIC.}
\item{penalize.diagonal, zero, thr, maxit}{As in \code{\link{glasso}}.}
\item{nlambda, lambda.min.ratio}{The log-spaced grid, below the largest correlation.}
\item{returnAllResults}{Return the whole path too.}
\item{checkPD}{Refuse an indefinite \code{S}.}
\item{penalizeMatrix}{Multiplies the penalty entry by entry.}
\item{countDiagonal}{Count the diagonal among the parameters.}
\item{refit}{Return the unpenalised fit of the chosen graph.}
\item{threshold}{Zero the precision's entries below \code{log(p * (p - 1) / 2) / sqrt(n)} before scoring.}
\item{verbose}{Show a progress bar on long work.}
}
\value{
A matrix with a zero diagonal and the names of \code{S}. With \code{returnAllResults}, a list of \code{results} (as from
\code{\link{glassopath}}), \code{ebic}, \code{optnet}, \code{lambda} and \code{optwi}. It warns if the network is
empty, dense, or at the smallest penalty.
}
\references{Foygel and Drton (2010). Extended Bayesian information criteria for Gaussian graphical models. NIPS 23.}
\examples{
round(EBICglasso(cor(attitude), nrow(attitude), gamma = 0), 2)
}
