\name{as.matrix.hdglasso}
\alias{as.matrix.hdglasso}
\alias{as.data.frame.hdglasso}
\alias{as.data.frame.hdglasso_comparison}
\alias{print.hdglasso}
\alias{print.hdglasso_case_dropping}
\title{Results as tables and matrices}
\description{
\code{as.matrix} gives the weights of a graph, as qgraph and igraph take them. \code{as.data.frame} gives the main table
of a result: the edges, the summary of a path, or the correlations of case dropping.
}
\usage{
\method{as.matrix}{hdglasso}(x, sparse = FALSE, ...)

\method{as.data.frame}{hdglasso}(x, row.names = NULL, optional = FALSE, ...)

\method{as.data.frame}{hdglasso_comparison}(x, row.names = NULL, optional = FALSE,
    correction = "max", ...)

\method{print}{hdglasso}(x, digits = 3, ...)

\method{print}{hdglasso_case_dropping}(x, digits = 2, ...)
}
\arguments{
\item{x}{A result.}
\item{sparse}{Whether to return a sparse matrix.}
\item{correction}{For testing all pairs: \code{"max"}, \code{"holm"} or \code{"fdr"}.}
\item{digits}{How many to print.}
\item{row.names, optional}{Not used.}
\item{\dots}{Passed on by \code{print}.}
}
\value{
A matrix with the names of the variables, or a data frame.
}
\examples{
graph <- find_graph(swiss)
as.data.frame(graph)
round(as.matrix(graph), 2)
}
