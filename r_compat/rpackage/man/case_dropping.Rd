\name{case_dropping}
\alias{case_dropping}
\title{The stability of centralities}
\description{
Repeats the whole estimate on ever fewer cases. A coefficient is the largest share that can be dropped while over 95\%
of the subsamples correlate with the full data above \code{correlation}. Above 0.5 is usually called stable.
}
\usage{
case_dropping(path, criterion = "default", ..., n_resamples = 1000, statistics = NULL,
    communities = NULL, correlation = 0.7, groups = NULL, seed = NULL, n_jobs = NULL,
    progress = NULL)
}
\arguments{
\item{path, criterion, \dots, communities, groups, seed, n_jobs, progress}{As in \code{\link{bootstrap}}.}
\item{n_resamples}{In all. They are spread over ten shares to drop, from 0.05 to 0.75.}
\item{statistics}{\code{"edge"}, columns of \code{\link{nodes}}, or functions as in \code{\link{bootstrap}}.}
\item{correlation}{The correlation to exceed.}
}
\value{
A list with the \code{coefficients}, and the \code{correlations} of each subsample.
}
\references{
Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper. Behavior
Research Methods 50.
}
\examples{
case_dropping(find_graph(quakes), n_resamples = 50, seed = 1)
}
