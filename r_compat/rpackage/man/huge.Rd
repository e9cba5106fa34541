\name{huge}
\alias{huge}
\alias{huge.mb}
\alias{huge.glasso}
\alias{huge.ct}
\alias{huge.tiger}
\title{A path of graphs}
\description{Neighbourhood selection, the graphical lasso, correlation thresholding or TIGER, along decreasing penalties.}
\usage{
huge(x, lambda = NULL, nlambda = NULL, lambda.min.ratio = NULL, method = "mb",
     scr = NULL, scr.num = NULL, cov.output = FALSE, sym = "or", verbose = TRUE,
     input.type = "auto")
huge.mb(x, lambda = NULL, nlambda = NULL, lambda.min.ratio = NULL, scr = NULL,
        scr.num = NULL, idx.mat = NULL, sym = "or", verbose = TRUE,
        input.type = "auto")
huge.glasso(x, lambda = NULL, lambda.min.ratio = NULL, nlambda = NULL, scr = NULL,
            cov.output = FALSE, verbose = TRUE, input.type = "auto")
huge.ct(x, nlambda = NULL, lambda.min.ratio = NULL, lambda = NULL, verbose = TRUE,
        input.type = "auto")
huge.tiger(x, lambda = NULL, nlambda = NULL, lambda.min.ratio = NULL, sym = "or",
           verbose = TRUE, input.type = "auto")
}
\arguments{
\item{x}{Data with a sample in each row, which are standardised, or a covariance matrix.}
\item{lambda}{The penalties, in any order.}
\item{nlambda, lambda.min.ratio}{The default grid: 10 values down to 0.1 of the top. For \code{"ct"}, 20 graphs up to a
density of 0.05.}
\item{method}{\code{"mb"}, \code{"glasso"}, \code{"ct"} or \code{"tiger"}.}
\item{scr, scr.num}{Lossy screening. For \code{"mb"}, each variable keeps its \code{scr.num} most correlated others. For
\code{"glasso"}, a pair whose covariance is within the penalty is forced to zero.}
\item{idx.mat}{Column j lists the candidates for variable j. As in \pkg{huge}, these count from 0.}
\item{cov.output}{Whether \code{"glasso"} also gives \code{cov}.}
\item{sym}{Whether an edge needs one of its two coefficients (\code{"or"}) or both (\code{"and"}).}
\item{verbose}{Print a line, and show a progress bar on long work.}
\item{input.type}{\code{"data"}, \code{"covariance"}, or \code{"auto"}, which takes a symmetric matrix for a covariance.}
}
\value{
\code{huge} returns a list of class \code{"huge"} with \code{method}, \code{path}, \code{lambda}, \code{sparsity},
\code{cov.input} and \code{data}. The regressions add \code{beta} and \code{df}; \code{"glasso"} adds \code{icov},
\code{df} and \code{loglik}; \code{"tiger"} adds \code{icov}. Graphs are sparse matrices, except for \code{"glasso"}.
The other four return a plain list without \code{method}, \code{sym} and \code{data}.
}
\references{
Meinshausen and Buhlmann (2006). High-dimensional graphs and variable selection with the lasso. Annals of Statistics 34,
1436-1462.

Liu and Wang (2017). TIGER: a tuning-insensitive approach for optimally estimating Gaussian graphical models. Electronic
Journal of Statistics 11, 241-294.
}
\seealso{\code{\link{huge.select}}, \code{\link{huge.plot}}}
\examples{
huge(mtcars, method = "glasso")
}
