\name{select_graph}
\alias{select_graph}
\alias{summary.hdglasso_selection}
\title{Choose a graph from a path}
\description{
By default, chooses the graph whose edges pass their tests, as \code{\link{find_graph}} does. The other criteria choose
a penalty, and continue a default grid as far as they need. In Python this function is \code{select}, a name that dplyr
and MASS have taken in R.
}
\usage{
select_graph(path, criterion = "default", ..., seed = NULL, n_jobs = NULL, refit = FALSE,
    progress = NULL)

\method{summary}{hdglasso_selection}(object, ...)
}
\arguments{
\item{path}{From \code{\link{glasso_path}} or another of the models.}
\item{criterion}{\code{"fdr"}, which is the default; \code{"ebic"}, \code{"bic"} or \code{"aic"}; \code{"cv"};
\code{"stars"}; or \code{"ric"}.}
\item{\dots}{The options of the criterion: \code{fdr}; \code{gamma} for EBIC; the number of folds, \code{cv};
\code{threshold} and \code{n_subsamples} for StARS; or several values of \code{similarity}, \code{rank} or
\code{contemporaneous_lambda} to search.}
\item{refit}{Fit the chosen graph again without a penalty.}
\item{seed}{By default one is drawn from the generator of R, so \code{\link{set.seed}} repeats the result.}
\item{n_jobs}{Resamples at a time; by default one for each core. It never changes the result.}
\item{progress}{As in \code{\link{find_graph}}.}
\item{object}{A selection.}
}
\value{
A selection: a list with the \code{best} graph, the \code{criterion}, the \code{lambdas} that were searched, their
\code{scores}, and the \code{index} of the choice. Every function that takes a graph takes it too. \code{summary} gives
a row for each lambda, and the number of edges that the same procedure finds in noise.
}
\examples{
chosen <- select_graph(glasso_path(swiss), "ebic", gamma = 0.25)
chosen$best$lambda
summary(chosen)
}
