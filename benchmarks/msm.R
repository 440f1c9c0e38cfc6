# The fit of chains.py by msm. Prints its least seconds with standard errors and without, and its log-likelihood.
suppressPackageStartupMessages(library(msm))
frame <- read.csv(commandArgs(trailingOnly = TRUE))
frame$first <- frame$t == 0
rates <- rbind(c(0, 0.148, 0, 0.0171), c(0, 0, 0.202, 0.081), c(0, 0, 0, 0.126), 0)
errors <- rbind(c(0, 0.1, 0, 0), c(0.1, 0, 0.1, 0), c(0, 0.1, 0, 0), 0)

fit <- function(hessian) {
  msm(grade ~ t, subject = id, data = frame, qmatrix = rates, ematrix = errors, deathexact = 4, obstrue = first, hessian = hessian)
}
seconds <- function(hessian) min(replicate(3, system.time(fit(hessian))[["elapsed"]]))
cat(seconds(TRUE), seconds(FALSE), format(-fit(FALSE)$minus2loglik / 2, digits = 12))
