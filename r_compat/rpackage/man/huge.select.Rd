\name{huge.select}
\alias{huge.select}
\title{Choose one graph from a path}
\description{By RIC, StARS or EBIC. After \code{set.seed}, the rotations and subsamples are those that \pkg{huge} draws.}
\usage{
huge.select(est, criterion = NULL, ebic.gamma = 0.5, stars.thresh = 0.1,
            stars.subsample.ratio = NULL, rep.num = 20, verbose = TRUE,
            num.cores = NULL, n = NULL)
}
\arguments{
\item{est}{A result of \code{\link{huge}}.}
\item{criterion}{\code{"ric"} (the default for mb and tiger), \code{"stars"} (for ct) or \code{"ebic"} (glasso only).}
\item{ebic.gamma}{0 gives BIC.}
\item{stars.thresh}{The instability to stay below.}
\item{stars.subsample.ratio}{The share of rows in a subsample: \code{10 / sqrt(n)} if n > 144, else 0.8.}
\item{rep.num}{How many subsamples or rotations.}
\item{verbose}{Print a line, and show a progress bar on long work.}
\item{num.cores}{All by default. It never changes the result.}
\item{n}{The sample size, for \code{"ebic"} on a fit to a covariance matrix.}
}
\value{
A list of class \code{"select"}: the fields of \code{est}, with \code{criterion}, \code{refit}, \code{opt.lambda},
\code{opt.sparsity} and, where they apply, \code{opt.index}, \code{opt.icov}, \code{opt.cov}, \code{ebic.score},
\code{merge} and \code{variability}.
}
\references{Liu, Roeder and Wasserman (2010). Stability approach to regularization selection (StARS) for high dimensional
graphical models. NIPS 23.}
\examples{
set.seed(1)
sim <- huge.generator(d = 30, graph = "hub")
huge.select(huge(sim$data), "stars")
}
