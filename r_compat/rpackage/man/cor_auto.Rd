\name{cor_auto}
\alias{cor_auto}
\title{Correlations that suit each pair}
\description{
Polychoric, polyserial or Pearson correlations, as the function of the same name in qgraph gives them.
}
\usage{
cor_auto(data, select = NULL, detectOrdinal = TRUE, ordinalLevelMax = 7, npn.SKEPTIC = FALSE,
    forcePD = FALSE, missing = "pairwise", verbose = TRUE)
}
\arguments{
\item{data}{A data frame or a matrix. Ordered factors are ordinal. Text is left out, with a warning.}
\item{select}{The columns to use, by name or position.}
\item{detectOrdinal, ordinalLevelMax}{Whether whole numbers with at most so many values are ordinal too.}
\item{npn.SKEPTIC}{Use rank correlations, if no column is ordinal.}
\item{forcePD}{Replace an indefinite result by the nearest correlation matrix.}
\item{missing}{\code{"pairwise"} or \code{"listwise"}.}
\item{verbose}{Say when the nearest matrix is taken.}
}
\value{
A matrix with the names of the variables.
}
\examples{
round(cor_auto(mtcars[c("mpg", "cyl", "gear")]), 2)
}
