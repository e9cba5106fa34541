\name{hdglasso-package}
\alias{hdglasso-package}
\alias{hdglasso}
\docType{package}
\title{Fast, certified sparse graphical models}
\description{
A graphical model joins two variables if they still depend on each other once all the others are allowed for. Start with
\code{\link{find_graph}}, and go on to \code{\link{nodes}}, \code{\link{bootstrap}}, \code{\link{compare_networks}} and
\code{\link{run_study}}. The work is done by the Python package hdglasso, whose functions have the same arguments.

It also has the functions of \pkg{glasso} and \pkg{huge}, and \code{EBICglasso} and \code{cor_auto} of \pkg{qgraph}. They
have the same arguments, classes and indices, and draw from R's random state. Where those
packages are wrong, this one gives the right answer; the manual's page on porting from R lists the differences.
}
\section{Python}{
\command{hdglasso install-r} binds this package to one Python, which starts at the first call. If \pkg{reticulate} is
already running another, that one is used, and must have the same version of hdglasso. Results are plain R objects,
which \code{saveRDS} keeps whole. The result of \code{find_graph}, a path, a selection and a study hold the rows of data.
}
\section{Threads}{
A large fit uses every core, and in a forked worker one. \code{options(hdglasso.threads = 2)} sets the number. It never
changes a result.
}
\section{Conditions}{
Errors have the class \code{hdglasso_error}, and warnings \code{hdglasso_warning}. Three have a class of their own as
well: \code{hdglasso_no_solution} where no minimiser exists, \code{hdglasso_memory_limit}, and the warning
\code{hdglasso_convergence}.
}
\seealso{\code{\link{find_graph}}, \code{\link{glasso}}, \code{\link{EBICglasso}}, \code{\link{huge}}, \code{\link{use_hdglasso}}}
