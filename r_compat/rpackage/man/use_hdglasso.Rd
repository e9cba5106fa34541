\name{use_hdglasso}
\alias{use_hdglasso}
\title{Make other packages use hdglasso}
\description{
After \code{use_hdglasso()}, every call of a function of \pkg{glasso} or \pkg{huge} runs the one of that name here. That
holds for packages that import them, such as \pkg{qgraph}, whether they are loaded before or after.
\code{use_hdglasso(FALSE)} puts the originals back. Nothing changes on disk.
}
\usage{use_hdglasso(use = TRUE)}
\arguments{\item{use}{\code{TRUE} or \code{FALSE}.}}
\details{Forked workers inherit the setting. On a socket cluster, call it in each worker, through \code{clusterEvalQ}.}
\value{The earlier setting, invisibly.}
\examples{
use_hdglasso()
if (requireNamespace("glasso", quietly = TRUE)) identical(glasso::glasso, hdglasso::glasso)
use_hdglasso(FALSE)
}
