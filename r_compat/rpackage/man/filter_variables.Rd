\name{filter_variables}
\alias{filter_variables}
\title{Leave out rare or constant variables}
\description{
Leaves out the variables that are rare or hardly vary, as many taxa and genes are.
}
\usage{
filter_variables(data, min_prevalence = NULL, min_variance = NULL, most_variable = NULL,
    drop_constant = TRUE, groups = NULL)
}
\arguments{
\item{data}{As in \code{\link{find_graph}}.}
\item{min_prevalence}{The least share of the rows in which a variable is not zero.}
\item{min_variance}{The least variance.}
\item{most_variable}{Keep only so many, those with the largest variance.}
\item{drop_constant}{Remove those with a single value.}
\item{groups}{The group of each row. A variable then counts as constant if it is so in any group.}
}
\value{
A list of the remaining \code{data}, and a data frame of those \code{removed}.
}
\examples{
filter_variables(mtcars, most_variable = 8)
}
