skip_if_not_installed("qgraph")
skip_if_not_installed("huge")

test_that("packages that are loaded before or after follow, and go back", {
  printed <- in_fresh_r({
    library(glasso)
    origins <- function() {
      found <- list(glasso, glasso::glasso, get("glassopath", asNamespace("qgraph")), huge::huge.select)
      writeLines(toString(vapply(found, function(each) environmentName(environment(each)), "")))
    }
    for (use in c(TRUE, TRUE, FALSE, TRUE, FALSE)) {
      hdglasso::use_hdglasso(use)
      origins()
    }
  })
  ours <- "hdglasso, hdglasso, hdglasso, hdglasso"
  theirs <- "glasso, glasso, glasso, huge"
  expect_identical(printed, c(ours, ours, theirs, ours, theirs))
})

test_that("qgraph gives the same networks on this solver", {
  networks <- function() {
    suppressMessages(list(qgraph::EBICglasso(s, 100), qgraph::EBICglasso(s, 100, refit = TRUE),
                          qgraph::ggmModSelect(s[1:6, 1:6], 100, verbose = FALSE)$graph))
  }
  theirs <- suppressWarnings(networks())
  use_hdglasso()
  on.exit(use_hdglasso(FALSE))
  expect_equal(networks(), theirs, tolerance = 1e-3)
})
