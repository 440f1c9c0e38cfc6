# Reads a count from each line of input, does that much work, and answers with the seconds and objectives.
# The peer's script defines fit_from(start, iterations, tolerance), which returns the objective reached.
arguments <- commandArgs(trailingOnly = TRUE)
input <- function(name) file.path(arguments[2], name)

work <- type.convert(as.list(read.dcf(input("work.dcf"))[1, ]), as.is = TRUE)
frame <- read.csv(input("frame.csv"))
k <- work$states
starts <- apply(as.matrix(read.table(input("starts.txt"))), 1, simplify = FALSE, function(row) {
  row <- unname(row)
  list(initial = row[1:k], transition = matrix(row[k + 1:k^2], k, byrow = TRUE), response = row[-(1:(k + k^2))])
})
suppressPackageStartupMessages(source(arguments[1]))

objectives <- function(count) {
  if (work$task == "iterations") return(fit_from(starts[[1]], count, -Inf))
  # One start that fails does not spoil the others.
  vapply(starts[1:count], FUN.VALUE = 0, function(start) {
    tryCatch(fit_from(start, work$max_iterations, work$tolerance), error = function(error) {
      message(conditionMessage(error))
      NaN
    })
  })
}

cat("ready\n")
requests <- file("stdin", "r")
while (length(count <- readLines(requests, 1))) {
  sink(nullfile())
  gc()
  began <- Sys.time()
  found <- suppressWarnings(objectives(as.integer(count)))
  seconds <- as.numeric(Sys.time() - began, units = "secs")
  sink()
  cat(sprintf("%.17g", c(seconds, found)), "\n")
  flush(stdout())
}
