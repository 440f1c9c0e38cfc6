library(PenHMM)

# Its `lk` is the penalised objective.
fit_from <- function(start, iterations, tolerance) {
  Estimate.HMCovManifest(
    frame, reformulate(work$covariates, "y"), index = c("id", "t"), k = k, ga2 = work$penalty,
    tol = tolerance, maxit = iterations
  )$lk
}
