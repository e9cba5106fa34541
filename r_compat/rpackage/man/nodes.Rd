\name{nodes}
\alias{nodes}
\alias{predictability}
\alias{variables}
\alias{precision}
\alias{with_attributes}
\title{The nodes of a graph}
\description{
\code{nodes} gives the centralities of a graph, their intervals in a bootstrap, or their tests in a comparison.
\code{predictability} tells how well the neighbours predict each variable, \code{variables} how each column was read,
and \code{precision} gives the inverse covariance of a Gaussian graph.
}
\usage{
nodes(x, statistics = NULL, ...)

predictability(x, rows = NULL)

variables(x)

precision(x, data_units = FALSE)

with_attributes(x, attributes)
}
\arguments{
\item{x}{A graph, a selection or a study. For \code{nodes}, also a bootstrap or a comparison.}
\item{statistics}{Among \code{"degree"}, \code{"strength"}, \code{"expected_influence"}, \code{"closeness"},
\code{"betweenness"}, \code{"community"}, \code{"bridge_strength"}, \code{"bridge_expected_influence"} and
\code{"predictability"}. A graph has all by default; a bootstrap or a comparison has one, by default strength.}
\item{\dots}{\code{communities}, which adds the bridges, as in \code{\link{bootstrap}}; and for a comparison the
\code{correction}.}
\item{rows}{Complete new rows to predict, in place of those that were fitted.}
\item{data_units}{Whether to leave the scale of correlations for that of the data.}
\item{attributes}{A data frame of facts about the variables, with their names as row names. They become columns of
\code{nodes}, and figures can show them.}
}
\value{
\code{nodes} and \code{variables} give data frames with a row for each variable; communities are numbered from 0 for the
largest. \code{predictability} gives a named vector, \code{precision} a sparse matrix, and \code{with_attributes} a
graph.
}
\examples{
graph <- find_graph(swiss)
nodes(graph, c("strength", "predictability"))
nodes(graph, "bridge_strength", communities = list(births = c(1, 6), society = 2:5))
}
