\name{huge.generator}
\alias{huge.generator}
\alias{huge.roc}
\alias{huge.inference}
\title{Simulate from a known graph, and score estimates against it}
\description{
\code{huge.generator} draws Gaussian data. \code{huge.roc} draws and returns the recovery rates of a path.
\code{huge.inference} tests each entry of a precision matrix.
}
\usage{
huge.generator(n = 200, d = 50, graph = "random", v = NULL, u = NULL, g = NULL,
               prob = NULL, vis = FALSE, verbose = TRUE)
huge.roc(path, theta, verbose = TRUE)
huge.inference(data, T, adj, alpha = 0.05, type = "Gaussian", method = "score")
}
\arguments{
\item{n, d}{The numbers of samples and of variables.}
\item{graph}{\code{"random"}, \code{"hub"}, \code{"cluster"}, \code{"band"} or \code{"scale-free"}.}
\item{v, u}{The precision's entry at an edge (0.3), and what is added to its diagonal (0.1).}
\item{g}{The number of hubs or clusters, or the band's width.}
\item{prob}{The chance of an edge, in a random graph or within a cluster.}
\item{vis}{Also plot the result.}
\item{verbose}{Print a line.}
\item{path}{A list of estimated graphs.}
\item{theta, adj}{The true graph. Its diagonal is ignored.}
\item{data}{Data with a sample in each row.}
\item{T}{A precision estimate. One that is not on the correlation scale is brought to it.}
\item{alpha}{The level of each test.}
\item{type}{\code{"Gaussian"} or \code{"Nonparanormal"}.}
\item{method}{The nonparanormal test: \code{"score"} or \code{"wald"}.}
}
\value{
From \code{huge.generator}, a \code{"sim"} with \code{data}, \code{sigma}, \code{sigmahat}, \code{omega}, \code{theta},
\code{sparsity} and \code{graph.type}. From \code{huge.roc}, a \code{"roc"} with \code{tp}, \code{fp}, \code{F1} and
\code{AUC}, the area between the first and the last point. From \code{huge.inference}, a list of \code{data}, the
p-values \code{p}, and \code{error}: the pairs wrongly found significant, over d squared.
}
\references{Jankova and van de Geer (2015). Confidence intervals for high-dimensional inverse covariance estimation.
Electronic Journal of Statistics 9, 1205-1229.}
\examples{
sim <- huge.generator(d = 20, graph = "band")
fit <- huge(sim$data, method = "glasso")
huge.roc(fit$path, sim$theta)
huge.inference(sim$data, fit$icov[[10]], sim$theta)$error
}
