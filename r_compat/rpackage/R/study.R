# The whole study. Each function hands the arguments that it was given to Python's function of the same name.

# The first of the arguments is the data, or an earlier result.
in_study <- function(name, arguments, call = sys.call(sys.parent())) {
  before <- state$functions  # the caller's own statistics may call hdglasso in their turn
  on.exit(state$functions <- before)
  # A report names a covariate as the caller did.
  covariate <- arguments[["covariates"]]
  if (!is.null(covariate) && is.atomic(covariate) && is.language(call[["covariates"]])) {
    attr(arguments[["covariates"]], "label") <- deparse1(call[["covariates"]])
  }
  ask_python(list(name = name, arguments = Map(for_python, arguments, names(arguments)), is_study = TRUE), call)
}

# Without a seed, R's generator gives one, so that set.seed() repeats a study.
with_seed <- function(arguments) {
  if (is.null(arguments[["seed"]])) arguments[["seed"]] <- sample.int(.Machine$integer.max, 1)
  arguments
}

# `data` stands first, even where `cov` takes its place.
with_data <- function(data, arguments) c(list(data = data), arguments[names(arguments) != "data"])

find_graph <- function(data = NULL, fdr = 0.1, cov = NULL, n_samples = NULL, zeros = NULL, standardize = TRUE,
                       missing = "error", transform = NULL, covariates = NULL, subjects = NULL, variation = "within",
                       sample_weight = NULL, blocks = NULL, adjust_depth = TRUE, reverse = NULL, tol = 1e-5,
                       max_iter = 10000, n_threads = NULL, progress = NULL) {
  in_study("find_graph", with_data(data, own_arguments()))
}

glasso_path <- function(data = NULL, cov = NULL, n_samples = NULL, lambdas = NULL, n_lambdas = 10,
                        lambda_min_ratio = NULL, weights = NULL, common_weight = 1, zeros = NULL,
                        penalize_diagonal = TRUE, standardize = TRUE, missing = "error", transform = NULL,
                        covariates = NULL, subjects = NULL, variation = "within", sample_weight = NULL, blocks = NULL,
                        adjust_depth = TRUE, reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL,
                        progress = NULL) {
  in_study("glasso_path", with_data(data, own_arguments()))
}

neighborhood_path <- function(data = NULL, cov = NULL, n_samples = NULL, lambdas = NULL, n_lambdas = 10,
                              lambda_min_ratio = NULL, rule = "or", screen = NULL, weights = NULL, common_weight = 1,
                              zeros = NULL, missing = "error", transform = NULL, covariates = NULL, subjects = NULL,
                              variation = "within", sample_weight = NULL, blocks = NULL, adjust_depth = TRUE,
                              reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL, progress = NULL) {
  in_study("neighborhood_path", with_data(data, own_arguments()))
}

ising_path <- function(data, lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL, rule = "and", missing = "error",
                       covariates = NULL, subjects = NULL, variation = "within", sample_weight = NULL, reverse = NULL,
                       tol = 1e-5, max_iter = 10000, n_threads = NULL, progress = NULL) {
  in_study("ising_path", with_data(data, own_arguments()))
}

mixed_path <- function(data, kinds = NULL, lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL, rule = NULL,
                       missing = "error", covariates = NULL, subjects = NULL, variation = "within",
                       sample_weight = NULL, reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL,
                       progress = NULL) {
  in_study("mixed_path", with_data(data, own_arguments()))
}

joint_glasso_path <- function(data = NULL, groups = NULL, coupling = "group", similarity = 0.5, group_weights = NULL,
                              cov = NULL, n_samples = NULL, lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL,
                              standardize = TRUE, missing = "error", transform = NULL, covariates = NULL,
                              subjects = NULL, variation = "within", sample_weight = NULL, blocks = NULL,
                              adjust_depth = TRUE, reverse = NULL, tol = 1e-5, max_iter = 10000, n_threads = NULL,
                              progress = NULL) {
  in_study("joint_glasso_path", with_data(data, own_arguments()))
}

latent_glasso_path <- function(data = NULL, rank_penalty = NULL, rank = NULL, cov = NULL, n_samples = NULL,
                               lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL, standardize = TRUE,
                               missing = "error", transform = NULL, covariates = NULL, subjects = NULL,
                               variation = "within", sample_weight = NULL, blocks = NULL, adjust_depth = TRUE,
                               reverse = NULL, tol = 1e-5, max_iter = 2000, n_threads = NULL, progress = NULL) {
  in_study("latent_glasso_path", with_data(data, own_arguments()))
}

var_path <- function(data, subjects = NULL, days = NULL, times = NULL, lags = 1, covariates = NULL,
                     sample_weight = NULL, reverse = NULL, lambdas = NULL, n_lambdas = 10, lambda_min_ratio = NULL,
                     contemporaneous_lambda = NULL, focus = "temporal", missing = "complete", tol = 1e-5,
                     max_iter = 10000, n_threads = NULL, progress = NULL) {
  in_study("var_path", with_data(data, own_arguments()))
}

edge_tests <- function(data, fdr = 0.05, groups = NULL, level = 0.95, transform = NULL, missing = "error",
                       covariates = NULL, subjects = NULL, variation = "within", sample_weight = NULL, blocks = NULL,
                       adjust_depth = TRUE, reverse = NULL, n_threads = NULL, n_jobs = NULL, progress = NULL) {
  in_study("edge_tests", with_data(data, own_arguments()))
}

cor_auto <- function(data, select = NULL, detectOrdinal = TRUE, ordinalLevelMax = 7, npn.SKEPTIC = FALSE,
                     forcePD = FALSE, missing = "pairwise", verbose = TRUE) {
  in_study("cor_auto", with_data(data, own_arguments()))
}

filter_variables <- function(data, min_prevalence = NULL, min_variance = NULL, most_variable = NULL,
                             drop_constant = TRUE, groups = NULL) {
  if (length(dim(data)) == 2 && is.null(colnames(data))) colnames(data) <- paste0("V", seq_len(ncol(data)))
  found <- in_study("filter_variables", with_data(data, own_arguments()))
  kept <- data[, !colnames(data) %in% rownames(found$removed), drop = FALSE]
  structure(list(data = kept, removed = found$removed), class = c("hdglasso_filtered", "hdglasso"),
            title = found$title, table = "removed")
}

# `path` stands first, and must be given.
with_path <- function(path, arguments) {
  if (!inherits(path, c("hdglasso_path", "hdglasso_selection", "hdglasso_graph"))) {
    stop("path must be the result of find_graph(), of select_graph(), or of a function such as glasso_path()",
         call. = FALSE)
  }
  with_seed(c(list(path = path), arguments[names(arguments) != "path"]))
}

# dplyr and MASS have taken the name select.
select_graph <- function(path, criterion = "default", ..., seed = NULL, n_jobs = NULL, refit = FALSE, progress = NULL) {
  in_study("select", with_path(path, own_arguments()))
}

bootstrap <- function(path, criterion = "default", ..., n_resamples = 1000, statistics = NULL, communities = NULL,
                      groups = NULL, level = 0.95, seed = NULL, n_jobs = NULL, progress = NULL) {
  in_study("bootstrap", with_path(path, own_arguments()))
}

case_dropping <- function(path, criterion = "default", ..., n_resamples = 1000, statistics = NULL, communities = NULL,
                          correlation = 0.7, groups = NULL, seed = NULL, n_jobs = NULL, progress = NULL) {
  in_study("case_dropping", with_path(path, own_arguments()))
}

compare_networks <- function(path, groups, criterion = "default", ..., n_permutations = 1000, paired = FALSE,
                             statistics = NULL, communities = NULL, seed = NULL, n_jobs = NULL, progress = NULL) {
  force(groups)
  in_study("compare_networks", with_path(path, own_arguments()))
}

run_study <- function(path, criterion = "default", ..., bootstrap = 0, case_dropping = 0, compare = NULL,
                      n_permutations = 1000, subjects = NULL, node_groups = NULL, communities = "louvain",
                      attributes = NULL, seed = NULL, n_jobs = NULL, progress = NULL) {
  in_study("run_study", with_path(path, own_arguments()))
}
