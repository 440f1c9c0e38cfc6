# depmixS4 from its own random starts; restarts.py gives the arguments and the rules.
suppressPackageStartupMessages(library(depmixS4))
given <- type.convert(as.list(commandArgs(trailingOnly = TRUE)), as.is = TRUE)
names(given) <- c("path", "kind", "states", "seconds", "goal", "rough", "tolerance", "iterations", "narrow")

frame <- read.csv(given$path)
columns <- grep("^y", names(frame), value = TRUE)
if (given$kind == "Categorical") frame$y <- factor(frame$y)
family <- switch(given$kind, Categorical = multinomial("identity"), Gaussian = gaussian(), Poisson = poisson())
model <- depmix(
  lapply(paste(columns, "~ 1"), as.formula), data = frame, nstates = given$states, ntimes = rle(frame$id)$lengths,
  family = rep(list(family), length(columns))
)
control <- em.control(maxit = given$iterations, tol = given$tolerance, crit = "absolute")

is_regular <- function(fitted) {
  if (given$kind != "Gaussian") return(TRUE)
  sds <- matrix(getpars(fitted)[names(getpars(fitted)) == "sd"], nrow = length(columns))
  all(apply(sds, 1, max) < given$narrow * apply(sds, 1, min))
}

set.seed(1)
used <- function() sum(proc.time()[1:2])
best <- -Inf
end <- used() + given$seconds
while (used() < end && best <= given$goal - given$rough) {
  try(silent = TRUE, {
    fitted <- suppressWarnings(fit(model, emcontrol = control, verbose = FALSE))
    reached <- as.numeric(logLik(fitted))
    if (is_regular(fitted) || abs(reached - given$goal) < given$rough) best <- max(best, reached, na.rm = TRUE)
  })
}
cat(sprintf("\n%.6f\n", best))
