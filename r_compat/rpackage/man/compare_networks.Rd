\name{compare_networks}
\alias{compare_networks}
\title{Compare the graphs of groups}
\description{
Tests by permutation whether two or more groups have the same graph: on the largest difference of an edge, and on global
strength. Differences in the means play no part.
}
\usage{
compare_networks(path, groups, criterion = "default", ..., n_permutations = 1000,
    paired = FALSE, statistics = NULL, communities = NULL, seed = NULL, n_jobs = NULL,
    progress = NULL)
}
\arguments{
\item{path}{As in \code{\link{bootstrap}}, fitted to all the groups together.}
\item{groups}{The group of each row.}
\item{criterion, \dots, statistics, communities, seed, n_jobs, progress}{As in \code{\link{bootstrap}}.}
\item{n_permutations}{The smallest p-value is 1 / (1 + \code{n_permutations}).}
\item{paired}{The person of each row, or \code{TRUE} if every group lists the same people in the same order. A fit with
\code{subjects} needs neither.}
}
\value{
A list with \code{structure} and \code{strength}, their p-values \code{p_structure} and \code{p_strength}, the tests of
single \code{edges}, and the graph of each group in \code{estimates}. \code{\link{nodes}} tests the centralities.
}
\references{
van Borkulo et al. (2023). Comparing network structures on three aspects: a permutation test. Psychological Methods 28.
}
\examples{
compare_networks(find_graph(iris[1:4]), iris$Species, n_permutations = 49, seed = 1)
}
