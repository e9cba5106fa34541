\name{run_study}
\alias{run_study}
\alias{write_report}
\title{A whole study, and its report}
\description{
Chooses a graph, runs the analyses that you ask for, and gathers what a paper needs. \code{write_report} writes one HTML
page with the methods, the figures and the tables; it needs the \code{plot} extra of the Python package.
}
\usage{
run_study(path, criterion = "default", ..., bootstrap = 0, case_dropping = 0, compare = NULL,
    n_permutations = 1000, subjects = NULL, node_groups = NULL, communities = "louvain",
    attributes = NULL, seed = NULL, n_jobs = NULL, progress = NULL)

write_report(x, file)
}
\arguments{
\item{path, criterion, \dots, seed, n_jobs, progress}{As in \code{\link{bootstrap}}.}
\item{bootstrap, case_dropping}{The number of resamples for each; 1000 is usual.}
\item{compare, n_permutations}{The group of each row, and the number of permutations, for
\code{\link{compare_networks}}.}
\item{subjects}{For a fit without subjects of its own, as of two visits. A comparison is then paired.}
\item{node_groups}{A named list of the variables of each scale, the scale of each variable, or an attribute.
 They colour the nodes, and the bridges lead between
them.}
\item{communities}{\code{"louvain"} or \code{"walktrap"}.}
\item{attributes}{As in \code{\link{with_attributes}}.}
\item{x, file}{A study, and where to write its report.}
}
\value{
A list with the \code{best} graph; the results of \code{bootstrap}, \code{case_dropping} and \code{comparison}; all the
\code{tables}; a \code{methods} paragraph with its references; the \code{seed}; and any \code{warnings}.
}
\examples{
study <- run_study(find_graph(swiss), bootstrap = 20, seed = 1)
study$tables$nodes
cat(study$methods)
\donttest{write_report(study, tempfile(fileext = ".html"))}
}
