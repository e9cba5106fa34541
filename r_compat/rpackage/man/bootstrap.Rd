\name{bootstrap}
\alias{bootstrap}
\alias{differences}
\alias{draws}
\alias{community_stability}
\alias{dimensions}
\title{The bootstrap of a graph}
\description{
Repeats the whole estimate on rows that are drawn with replacement. The intervals show sampling variability, and are no
test of whether an edge exists.

\code{differences} asks which nodes or edges differ, with no correction for the number of pairs, and \code{draws} gives
the values in each resample. \code{community_stability} tells how often each variable stays in its community, and
\code{dimensions} how often each number of communities occurs, as in exploratory graph analysis. \code{\link{nodes}}
gives the intervals of a centrality.
}
\usage{
bootstrap(path, criterion = "default", ..., n_resamples = 1000, statistics = NULL,
    communities = NULL, groups = NULL, level = 0.95, seed = NULL, n_jobs = NULL, progress = NULL)

differences(x, statistic = "strength", communities = NULL)

draws(x, statistic = "edge", communities = NULL)

community_stability(x, method = "louvain")

dimensions(x, method = "louvain")
}
\arguments{
\item{path}{The result of \code{\link{find_graph}} or \code{\link{select_graph}}, or a path.}
\item{criterion, \dots}{For a path, as in \code{\link{select_graph}}. \code{NULL} keeps to its only lambda.}
\item{n_resamples}{How many to draw.}
\item{statistics}{A function of a graph that gives numbers, or a named list of such functions. They run on one core.}
\item{communities}{For the bridges: \code{"louvain"} or \code{"walktrap"}; the community of each variable; or a named
list of their members.}
\item{groups}{Rows to draw together; by default the \code{subjects} of the fit.}
\item{level}{The coverage of the intervals.}
\item{seed}{By default one is drawn from the generator of R, so \code{\link{set.seed}} repeats the result.}
\item{n_jobs}{Resamples at a time; by default one for each core. It never changes the result.}
\item{progress}{As in \code{\link{find_graph}}.}
\item{x}{A bootstrap.}
\item{statistic}{\code{"edge"}, a column of \code{\link{nodes}}, or the name of one of your own.}
\item{method}{\code{"louvain"} or \code{"walktrap"}.}
}
\value{
A list with \code{edges}, a data frame of the \code{weight}, \code{frequency}, \code{mean}, \code{lower} and
\code{upper} of each; the \code{estimate} of the full data; and \code{n_resamples}. For a fit with several graphs,
\code{parts} has the bootstrap of each. The other functions give data frames, and \code{dimensions} a named vector.
}
\references{
Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper. Behavior
Research Methods 50.
}
\examples{
resampled <- bootstrap(find_graph(swiss), n_resamples = 50, seed = 1)
resampled
nodes(resampled, "strength")
community_stability(resampled)
}
