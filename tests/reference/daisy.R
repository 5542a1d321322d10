# Makes daisy_table.csv and daisy_distances.csv with R's package cluster.
# Run from this folder: Rscript daisy.R
library(cluster)
set.seed(1)
n <- 16
pick <- function(values) sample(values, n, replace = TRUE)
sizes <- c("XS", "S", "M", "L", "XL", "XXL")
full <- data.frame(
  height = round(rnorm(n, 170, 10), 1),
  count = pick(0:5),
  dose = pick(c(0.01, 0.3, 2, 2.5, 40, 900)),
  # The two ends and one middle level are declared but never used.
  size = ordered(pick(c("S", "M", "XL")), sizes),
  colour = factor(pick(c("red", "green", "blue", "grey"))),
  member = pick(0:1),
  fever = pick(c(0, 0, 1)),
  cough = pick(c(0, 0, 1)),
  day = as.Date("2024-02-20") + pick(0:40),
  constant = 7
)
holes <- full
for (name in names(holes)) holes[sample(n, 3), name] <- NA

binary <- list(symm = "member", asymm = c("fever", "cough"))
gower <- function(table, ...) {
  if ("day" %in% names(table)) table$day <- as.numeric(table$day)
  as.vector(suppressWarnings(daisy(table, "gower", ...)))
}
indicators <- function(table) {
  columns <- sapply(levels(table$colour), function(level) as.numeric(table$colour == level))
  gower(data.frame(height = table$height, columns), type = list(asymm = colnames(columns)))
}
cases <- function(table) data.frame(
  inferred = gower(table),
  binary = gower(table, type = binary),
  logarithm = gower(table, type = c(binary, logratio = "dose")),
  rank = gower(table, type = c(binary, ordratio = "dose")),
  weighted = gower(table, type = binary, weights = c(2, 0.1, 1, 3, 0.7, 0, 5, 1, 1, 0.25)),
  indicators = indicators(table)
)
write.csv(rbind(full, holes), "daisy_table.csv", row.names = FALSE, quote = FALSE, na = "")
distances <- cbind(full = cases(full), holes = cases(holes))
write.csv(distances, "daisy_distances.csv", row.names = FALSE, quote = FALSE, na = "")
