library(LMest)

# lmest() reshapes unit by unit and keeps identical sequences apart. Counting them and calling the
# matrix interface gives the same fit sooner.
fit_from <- function(start, iterations, tolerance) {
  wide <- matrix(frame$y, ncol = max(frame$t), byrow = TRUE)
  keys <- do.call(paste, as.data.frame(wide))
  distinct <- !duplicated(keys)
  moves <- array(start$transition, c(k, k, ncol(wide)))
  moves[, , 1] <- 0
  est_lm_basic(
    wide[distinct, , drop = FALSE], tabulate(match(keys, keys[distinct])), k, start = 2, mod = 1,
    piv = start$initial, Pi = moves, Psi = array(start$response, c(length(start$response) / k, k, 1)),
    tol = tolerance, maxit = iterations
  )$lk
}
