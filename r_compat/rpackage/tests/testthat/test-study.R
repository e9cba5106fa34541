answers <- as.data.frame(apply(chain(400, 6), 2, findInterval, c(-Inf, -1, 0, 1)))
halves <- rep(1:2, 200)
graph <- find_graph(answers, transform = "polychoric")
weights <- as.matrix(graph)

polychoric_weights <- function(data, ...) as.matrix(find_graph(data, transform = "polychoric", ...))

test_that("the graph of a chain is that chain, as a matrix for qgraph and igraph", {
  expect_true(all(weights[cbind(1:5, 2:6)] > 0.25) && graph$n_edges <= 6)
  expect_identical(weights, t(weights))
  expect_identical(rownames(weights), names(answers))
  expect_equal(as.matrix(as.matrix(graph, sparse = TRUE)), weights)
  expect_equal(-cov2cor(as.matrix(precision(graph))) + diag(6), weights)
  drawn <- qgraph::qgraph(weights, DoNotPlot = TRUE)
  expect_equal(nodes(graph)$strength, unname(qgraph::centrality(drawn)$OutDegree))
  expect_equal(igraph::ecount(igraph::graph_from_adjacency_matrix(weights, "undirected", TRUE)), graph$n_edges)
})

test_that("a graph without edges is a result like any other", {
  empty <- find_graph(cov = diag(3), n_samples = 50)
  expect_equal(as.matrix(empty), matrix(0, 3, 3, dimnames = rep(list(paste0("V", 1:3)), 2)))
  expect_output(print(empty), "0 of 3 possible edges")
  expect_equal(nrow(as.data.frame(empty)), 0)
})

test_that("every kind of table gives the same graph", {
  words <- c("never", "rarely", "often", "always")
  tables <- list(as.matrix(answers), tibble::as_tibble(answers), Matrix::Matrix(as.matrix(answers), sparse = TRUE),
                 as.data.frame(lapply(answers, ordered, 1:4, words)), as.data.frame(lapply(answers, scale)),
                 as.data.frame(lapply(answers, bit64::as.integer64)),
                 tibble::as_tibble(lapply(answers, haven::labelled, setNames(1:4, words))))
  for (table in tables) expect_equal(polychoric_weights(table), weights)
})

test_that("haven's missing codes are gaps, and its labels name groups and items", {
  coded <- answers
  coded$v1 <- haven::labelled_spss(replace(answers$v1, 1:9, 9), c(Refused = 9), na_values = 9, label = "I worry")
  coded$v2 <- haven::labelled_spss(replace(answers$v2, 20, -8), na_range = c(-9, -1))
  gappy <- transform(answers, v1 = replace(v1, 1:9, NA), v2 = replace(v2, 20, NA))
  expect_equal(polychoric_weights(coded, missing = "pairwise"), polychoric_weights(gappy, missing = "pairwise"))
  chosen <- select_graph(glasso_path(coded, missing = "pairwise"))
  expect_identical(nodes(chosen)$description[1:2], c("I worry", NA))
  sex <- haven::labelled(halves, c(men = 1, women = 2))
  expect_named(compare_networks(chosen, sex, n_permutations = 5)$estimates, c("men", "women"))

  coded$v1 <- haven::labelled(replace(answers$v1, 1:9, 9), c(Refused = 9))
  expect_error(find_graph(coded), "column 'v1' has the value 9, labelled 'Refused'")
})

test_that("labelled codes are levels as covariates and in a mixed graph, and yes counts as 1", {
  site <- rep_len(c(1, 3, 2), 400)
  labelled <- haven::labelled(site, c(north = 1, east = 2, south = 3))
  expect_equal(as.matrix(find_graph(cbind(answers, site = labelled), covariates = "site")),
               as.matrix(find_graph(answers, covariates = factor(site))))
  table <- cbind(answers, site = labelled)
  expect_identical(variables(mixed_path(table))["site", "kind"], "categorical")
  expect_identical(variables(mixed_path(table, kinds = c(site = "count")))["site", "kind"], "count")

  items <- as.data.frame(answers > 2)
  coded <- transform(items, v1 = haven::labelled(2 - v1, c(Yes = 1, No = 2)), v2 = factor(v2, labels = c("no", "yes")))
  expect_equal(as.matrix(select_graph(ising_path(coded))), as.matrix(select_graph(ising_path(items))))
})

test_that("positions count from 1", {
  expect_equal(polychoric_weights(answers, reverse = 1)[1, 2], -weights[1, 2], tolerance = 1e-5)
  for (pairs in list(c(1, 2), c("v1", "v2"), cbind(c(1, 3), c(2, 4)))) {
    without <- polychoric_weights(answers, zeros = pairs)
    expect_true(without[1, 2] == 0 && without[2, 3] > 0)
  }
  expect_error(find_graph(answers, reverse = 0), "reverse holds 0, but the variables run from 1 to 6")
  bridges <- nodes(graph, "bridge_strength", communities = list(a = 1:5, b = 6))
  expect_equal(bridges["v6", 1], sum(abs(weights[6, ])))
  path <- glasso_path(answers)
  chosen <- select_graph(path, "bic")
  expect_equal(chosen$lambdas[chosen$index], chosen$best$lambda)
  expect_equal(graph_at(path, 1)$n_edges, 0)
  expect_identical(colnames(cor_auto(answers, select = 2:3)), c("v2", "v3"))
})

test_that("cor_auto and edge_tests give the usual numbers", {
  expect_near(cor_auto(answers), qgraph::cor_auto(answers, verbose = FALSE), 1e-5)
  tests <- edge_tests(x, fdr = 1)
  expect_equal(tests$weight, -cov2cor(solve(s))[cbind(tests$source, tests$target)])
})

test_that("a saved result is resampled in another session, and set.seed repeats it", {
  file <- tempfile()
  saveRDS(graph, file)
  set.seed(3)
  here <- bootstrap(graph, n_resamples = 10)
  there <- in_fresh_r({
    set.seed(3)
    cat(format(sum(hdglasso::bootstrap(readRDS(Sys.getenv("SAVED")), n_resamples = 10)$edges$mean), digits = 12))
  }, env = paste0("SAVED=", file))
  expect_identical(there, format(sum(here$edges$mean), digits = 12))
  expect_false(identical(bootstrap(graph, n_resamples = 10)$edges, here$edges))
})

test_that("the caller's own statistics run in R", {
  own <- list(edges = function(fit) fit$n_edges, own = function(fit) rowSums(abs(as.matrix(fit))))
  resampled <- bootstrap(graph, n_resamples = 10, statistics = own)
  expect_equal(draws(resampled, "own"), draws(resampled, "strength"))
  expect_equal(draws(resampled, "edges")$edges, unname(rowSums(draws(resampled) != 0)))
  dropped <- case_dropping(graph, n_resamples = 10, statistics = list("strength", own = function(fit) nodes(fit)$strength))
  expect_equal(dropped$correlations$own, dropped$correlations$strength)
  expect_error(bootstrap(graph, n_resamples = 5, statistics = function(fit) stop("no luck")), "no luck")
})

test_that("every model goes through the choice and the bootstrap", {
  paths <- list(neighborhood_path(answers), ising_path(answers > 2), mixed_path(cbind(answers, g = letters[halves])),
                joint_glasso_path(split(answers, halves)), latent_glasso_path(answers, rank = 0),
                var_path(answers, subjects = rep(1:20, each = 20), times = as.Date("2020-01-01") + 0:399,
                         focus = "contemporaneous"))
  for (path in paths) {
    chosen <- select_graph(path)
    expect_true(all(as.matrix(chosen)[cbind(1:5, 2:6)] > 0))
    expect_identical(bootstrap(chosen, n_resamples = 3)$estimate$edges[1:3], chosen$best$edges[1:3])
  }
  expect_true(chosen$best$temporal$is_directed && !chosen$best$between$is_directed)
})

test_that("every result prints, plots and is a data frame", {
  study <- run_study(graph, bootstrap = 10, case_dropping = 10, compare = halves, n_permutations = 9, seed = 1)
  path <- glasso_path(answers)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (result in c(list(graph, path, select_graph(path), study), study[c("bootstrap", "case_dropping", "comparison")])) {
    expect_output(print(result), attr(result, "title"), fixed = TRUE)
    expect_gte(nrow(as.data.frame(result)), 5)
    expect_identical(plot(result), result)
  }
  expect_identical(study$tables$bootstrap_edges, bootstrap(graph, n_resamples = 10, seed = 1)$edges)
  expect_equal(sum(dimensions(study$bootstrap)), 1)
  expect_named(community_stability(study$bootstrap), c("community", "stability", "consistency"))
  figure <- tempfile(fileext = ".svg")
  plot(graph, groups = list(first = 1:3, second = 4:6), file = figure)
  expect_match(paste(readLines(figure), collapse = ""), ">second<")
  report <- write_report(study, tempfile(fileext = ".html"))
  expect_match(paste(readLines(report), collapse = ""), "The random seed was 1.")
})

test_that("errors speak R", {
  expect_error(find_graph(iris), "column 'Species' is not.*ordered\\(column", class = "hdglasso_error")
  expect_error(find_graph(answers, n_samples = 5), "n_samples")
  expect_error(mixed_path(cbind(answers, g = c("AA", "Aa", "aa", "AA"))), 'kinds = c("g" = "categorical")', fixed = TRUE)
  expect_error(find_graph(tibble::tibble(a = 1:9, b = as.list(1:9))), "column 'b' must hold")
  expect_error(bootstrap(answers), "path must be the result of find_graph")
  expect_error(plot(graph, file = file.path(tempfile(), "figure.pdf")), class = "hdglasso_error")
})

test_that("a filter keeps the kind of table", {
  kept <- filter_variables(tibble::as_tibble(cbind(answers, rare = c(1, rep(0, 399)))), min_prevalence = 0.1)
  expect_identical(kept$data, tibble::as_tibble(answers))
  expect_identical(rownames(kept$removed), "rare")
})

test_that("names are heeded or refused, and never passed over", {
  mask <- matrix(FALSE, 6, 6, dimnames = rep(list(rev(names(answers))), 2))
  mask["v1", "v2"] <- mask["v2", "v1"] <- TRUE
  expect_equal(polychoric_weights(answers, zeros = mask), polychoric_weights(answers, zeros = 1:2))
  expect_equal(as.matrix(graph_at(glasso_path(answers, weights = 1 + 100 * mask), 5))[1, 2], 0)
  expect_error(find_graph(answers, zeros = Matrix::Matrix(mask, sparse = TRUE)), "in their order")
  expect_equal(polychoric_weights(answers, zeros = Matrix::Matrix(mask[6:1, 6:1], sparse = TRUE))[1, 2], 0)
  expect_error(find_graph(answers, zeros = rbind(c(1, 3, 5), c(2, 4, 6))), "two columns")
  expect_error(joint_glasso_path(list(answers, answers, z = answers)), "a different name for each entry")

  named <- `rownames<-`(answers, paste0("s", 1:400))
  shuffled <- setNames(halves, rownames(named))[400:1]
  expect_error(find_graph(named, covariates = shuffled), "in another order; put its entries")
  expect_error(compare_networks(select_graph(glasso_path(named)), shuffled), "in another order")
  expect_match(run_study(find_graph(answers, covariates = halves))$methods, "adjusted for halves.")
  expect_equal(nodes(graph, communities = list(v1 = 1:3, z = 4:6))$community, rep(c("v1", "z"), each = 3))
})

test_that("groups and rows are named as R names them", {
  groups_of <- function(...) names(graph_at(joint_glasso_path(..., n_lambdas = 2), 1)$groups)
  expect_identical(groups_of(answers, halves + 0), c("1", "2"))
  expect_identical(groups_of(answers, halves == 1), c("FALSE", "TRUE"))
  expect_identical(groups_of(unname(split(answers, halves))), c("1", "2"))
  expect_identical(groups_of(by(answers, halves, identity)), c("1", "2"))
  expect_error(joint_glasso_path(answers, replace(halves, 3, NA)), "row 3")
  ids <- bit64::as.integer64("9007199254740992") + rep(1:20, each = 20)
  expect_match(run_study(find_graph(answers, subjects = ids))$methods, "20 subjects")
})

test_that("labelled columns are read alike in every call", {
  table <- transform(answers, v1 = haven::labelled(2 - (v1 > 2), c(Yes = 1, No = 2)),
                     v2 = haven::labelled(pmin(v2, 3), c(north = 1, east = 2, south = 3)))
  for (fit in list(find_graph(table), select_graph(mixed_path(table)))) {
    expect_equal(predictability(fit, table), predictability(fit), tolerance = 1e-4)
  }
  expect_identical(variables(mixed_path(table, kinds = "gaussian"))$kind, rep("continuous", 6))
  refused <- haven::labelled(c("X", rep_len(c("m", "f"), 399)), c(Refused = "X", men = "m"))
  expect_error(compare_networks(graph, refused), "'X', labelled 'Refused'")
})

test_that("a bootstrap holds no observations", {
  fit <- find_graph(x)
  holds_data <- function(result) length(grepRaw(writeBin(x[1], raw()), serialize(result, NULL), fixed = TRUE)) > 0
  expect_true(holds_data(fit))
  expect_false(holds_data(bootstrap(fit, n_resamples = 3)))
})

test_that("a mistaken call is named", {
  expect_error(precision(glasso_path(answers)), "needs a graph", class = "hdglasso_error")
  expect_error(plot_differences(graph), "needs a bootstrap")
  expect_error(graph_at(glasso_path(answers), 1:2), "index must be")
  expect_error(plot(graph, colour = "x"), "there is no argument 'colour'")
  expect_error(plot(graph, labels = LETTERS[1:6]), "names")
  expect_error(run_study(graph, node_groups = c("a", "b")), "node_groups has 2 entries")
  expect_equal(find_graph(filter_variables(answers))$edges, find_graph(answers)$edges)
})

test_that("what version 0.2.0 saved can still be used", {
  stored <- readRDS(test_path("saved-0.2.0.rds"))
  fresh <- find_graph(chain(40, 4))
  expect_equal(as.matrix(stored$graph), as.matrix(fresh), tolerance = 1e-4)
  expect_equal(nodes(stored$graph), nodes(fresh), tolerance = 1e-4)
  expect_equal(bootstrap(stored$graph, n_resamples = 5, seed = 1)$edges, stored$study$bootstrap$edges, tolerance = 1e-4)
  expect_true(file.exists(write_report(stored$study, tempfile(fileext = ".html"))))
})
