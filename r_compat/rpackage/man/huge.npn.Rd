\name{huge.npn}
\alias{huge.npn}
\title{The nonparanormal transform}
\description{Makes each variable Gaussian through its ranks, or estimates the correlations from them.}
\usage{
huge.npn(x, npn.func = "shrinkage", npn.thresh = NULL, verbose = TRUE, na.last = "keep")
}
\arguments{
\item{x}{Data with a sample in each row.}
\item{npn.func}{\code{"shrinkage"} or \code{"truncation"} for normal scores; \code{"skeptic"} for
\code{2 * sin(pi * rho / 6)} of Spearman's correlations.}
\item{npn.thresh}{Where \code{"truncation"} clips the empirical distribution.}
\item{verbose}{Print a line.}
\item{na.last}{Missing values stay missing (\code{"keep"}), or are ranked last (\code{TRUE}) or first (\code{FALSE}).}
}
\value{A matrix of scores or of correlations, with the names of \code{x}.}
\references{Liu, Lafferty and Wasserman (2009). The nonparanormal: semiparametric estimation of high dimensional
undirected graphs. Journal of Machine Learning Research 10, 2295-2328.}
\examples{
head(huge.npn(trees))
}
