library(depmixS4)

covariate <- work$transition_covariate != 1
# depmixS4 moves out of occasion t by x at t; the work moves into t by x at t.
if (covariate) frame$ahead <- c(frame[[work$transition_covariate]][-1], 0)
if (work$family == "categorical") frame$y <- factor(frame$y)

# Built once and outside the clock, as a user with many starts would.
model <- depmix(
  y ~ 1, data = frame, nstates = k, ntimes = rle(frame$id)$lengths, transition = if (covariate) ~ahead else ~1,
  family = switch(work$family, categorical = multinomial("identity"), gaussian = gaussian(), poisson = poisson())
)

fit_from <- function(start, iterations, tolerance) {
  moves <- t(start$transition)
  if (covariate) moves <- rbind(t(log(start$transition / start$transition[, 1])), 0 * moves)
  response <- if (work$family == "gaussian") t(matrix(start$response, k)) else start$response
  # It counts iterations from 0, up to and including maxit.
  control <- em.control(maxit = iterations - 1, tol = tolerance * nrow(frame), crit = "absolute", random.start = FALSE)
  as.numeric(logLik(fit(setpars(model, c(start$initial, moves, response)), emcontrol = control, verbose = FALSE)))
}
