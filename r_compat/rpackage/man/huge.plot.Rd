\name{huge.plot}
\alias{huge.plot}
\alias{plot.huge}
\alias{plot.select}
\alias{plot.sim}
\alias{plot.roc}
\alias{print.huge}
\alias{print.select}
\alias{print.sim}
\alias{print.roc}
\title{Draw graphs and results}
\description{
\code{huge.plot} draws the non-zeros of a matrix as a graph. The results of \code{\link{huge}} and its kin have
\code{plot} and \code{print} methods. Drawing a graph needs \pkg{igraph}, whose layout uses random numbers.
}
\usage{
huge.plot(G, epsflag = FALSE, graph.name = "default", cur.num = 1, location = NULL)
\method{plot}{huge}(x, align = FALSE, ...)
}
\arguments{
\item{G}{A square matrix, dense or sparse.}
\item{epsflag}{Write an EPS file in place of drawing on the current device.}
\item{graph.name, cur.num, location}{The two parts of that file's name, and its folder; by default \code{tempdir()}.}
\item{x}{A result of \code{\link{huge}}.}
\item{align}{Give all the graphs one layout.}
\item{...}{Not used.}
}
\value{Invisibly, the file's path or \code{NULL}; from the methods, \code{x}.}
\examples{
if (requireNamespace("igraph", quietly = TRUE)) plot(huge(mtcars), align = TRUE)
}
