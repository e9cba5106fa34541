\name{plot.hdglasso}
\alias{plot.hdglasso}
\alias{plot_centrality}
\alias{plot_differences}
\title{Figures of a study}
\description{
\code{plot} draws a graph, a path, a selection, the intervals of a bootstrap, case dropping or a comparison. The figures
are those of the Python package, and need its \code{plot} extra. On a graphics device they are pixels; a \code{file}
that ends in pdf or svg has lines and text. To draw a graph in R itself, pass \code{as.matrix(x)} to qgraph or igraph.
}
\usage{
\method{plot}{hdglasso}(x, ..., file = NULL)

plot_centrality(x,
    statistics = c("strength", "expected_influence", "closeness", "betweenness"),
    ..., file = NULL)

plot_differences(x, statistic = "strength", ..., file = NULL)
}
\arguments{
\item{x}{A result.}
\item{\dots}{For a graph: \code{groups} colours the nodes, by a named list of members, a vector, an attribute or
\code{"louvain"}. \code{rings = TRUE} shows predictability, and \code{sizes} a centrality. \code{minimum}, \code{cut}
and \code{maximum} scale the edges as in qgraph. There are also \code{labels} (those to show),
\code{names} (texts in their place), \code{wording}, \code{min_component},
\code{positions} and \code{title}. For \code{plot_centrality}: \code{communities}. For all:
\code{figsize}, in inches, and \code{dpi}.}
\item{statistics}{Columns of \code{\link{nodes}}.}
\item{file}{Where to write the figure, in place of drawing it.}
\item{statistic}{As in \code{\link{differences}}.}
}
\value{
\code{x}, invisibly.
}
\examples{
graph <- find_graph(swiss)
plot(graph, rings = TRUE)
plot_centrality(graph)
}
