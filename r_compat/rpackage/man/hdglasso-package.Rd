\name{hdglasso-package}
\alias{hdglasso-package}
\alias{hdglasso}
\docType{package}
\title{Fast, certified sparse graphical models}
\description{
The functions of \pkg{glasso} and \pkg{huge}, and \code{EBICglasso} of \pkg{qgraph}, on the solver of the Python
package hdglasso. They have the same arguments, classes and indices, and draw from R's random state. Where those
packages are wrong, this one gives the right answer; the manual's page on porting from R lists the differences.
}
\section{Python}{
\command{hdglasso install-r} binds this package to one Python, which starts at the first call. If \pkg{reticulate} is
already running another, that one is used, and must have the same version of hdglasso. Results are plain R objects.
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
\seealso{\code{\link{glasso}}, \code{\link{EBICglasso}}, \code{\link{huge}}, \code{\link{use_hdglasso}}}
