# R's model matrices for the tests: `Rscript tests/formula/matrices.R` writes matrices.json.
icuSetCollate(locale = "en_US")
library(splines)
set.seed(1)
n <- 18
data <- data.frame(
  y = round(rnorm(n), 2), x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2),
  k = rep(c(10, 2, 1), each = 6), tied = c(rep(0, 7), 1:11),
  a = rep(c("low", "High", "mid"), 6), b = rep(c("u", "V"), 9),
  g = sample(rep(c("p", "q"), 9)), flag = sample(rep(c(TRUE, FALSE), 9))
)
new <- transform(data[c(2, 5, 8), ], x = c(0.2, 4.4, 12), z = c(0.1, 3, -3))

right_sides <- c(
  "1", "x + a", "0 + a", "a - 1", "-1 + x + a + b", "0 + a + 1", "a * b", "b:a + a", "a:b", "0 + a:b",
  "x:a", "x * a", "0 + x + x:a", "a + x:a", "x:a + x:b", "a/x", "a/b/g", "(a + b)/x", "a/(b + x)",
  "a + b %in% a", "(a + b + x)^2", "(a + b + x + z)^3 - a:b:x", "a * b * g - a:b", "a * x - x",
  "x:z:a + b + z:x", "a:b + a:g", "(a + b):(x + z)", "flag * x", "0 + flag", "k", "factor(k)",
  "I(x^2) + I(-z^2) + I(2^-z) + I(x/2/z) + I(x - z - 1)", "log(x) + sqrt(x) + exp(z) + log(x, 2)",
  "I(z %% 1.5) + I(z %/% 0.5)", "I(x > 4) * z", "I(x > 3 & !(z < 0) | k == 10)", "I(a == 'mid')",
  "I(a %in% c('mid', 'low'))", "I(k %in% 1:2)", "ifelse(z > 0, x, 0)", "ifelse(z > 0, 'up', 'Down')",
  "pmax(x - 4, 0) + abs(z) + round(x, 1) + sin(2 * pi * x/12)", "as.numeric(b == 'u')",
  "as.numeric(as.character(factor(k)))",
  "scale(x)", "scale(x, scale = FALSE)", "scale(x, center = FALSE)", "scale(x, center = 2, scale = 3) * a",
  "poly(x, 3)", "poly(x, 2, raw = TRUE)", "poly(x, 2) * b", "poly(x + 2000, degree = 4)",
  "bs(x)", "bs(x, df = 6)", "bs(x, knots = c(5, 3), degree = 2)", "0 + bs(x, 5, intercept = TRUE)",
  "bs(x, df = 4, Boundary.knots = c(0, 10))", "bs(tied, df = 6)",
  "ns(x)", "ns(x, 4)", "ns(x, knots = c(3, 6))", "0 + ns(x, df = 3, intercept = T)",
  "ns(x, df = 3, Boundary.knots = c(2, 8))", "ns(tied, df = 4)", "ns(x, 2):b",
  "relevel(factor(a), ref = 'mid')", "relevel(factor(k), '10') * x", "relevel(factor(a), 2)",
  "factor(a, levels = c('mid', 'low', 'High'))", "factor(k, labels = c('one', 'two', 'ten'))",
  "C(factor(a), sum)", "C(factor(a), contr.sum) * C(factor(b), contr.sum)", "C(factor(a), helmert)",
  "C(factor(a), treatment, base = 3)", "ordered(k)", "interaction(a, b)",
  "cut(x, c(-Inf, 3, 6, Inf))", "cut(k, c(1, 2, 10), include.lowest = TRUE, right = FALSE)"
)

case <- function(right) {
  formula <- as.formula(paste("y ~", right))
  fit <- suppressWarnings(lm(formula, data))
  predictors <- delete.response(terms(fit))
  X <- model.matrix(fit)
  # R cannot always encode a few rows alone; beside the training rows it can.
  rows <- suppressWarnings(model.frame(predictors, rbind(new, data)))
  list(
    terms = I(attr(predictors, "term.labels")), assign = I(attr(X, "assign")),
    names = I(colnames(X)), X = t(X), new = t(model.matrix(predictors, rows)[1:3, , drop = FALSE])
  )
}

labels <- c("b", "A", "a", "B", "_x", "é", "e", "f", "Z", "a b", "a-b", "ab", "a1", "a10", "a2",
            "<5", ">5", "5-9", "(x)", "Ärzte", "Åb", "a_b", "a.b")
answer <- list(data = data, new = new, cases = sapply(right_sides, case, simplify = FALSE),
               sorted = sort(labels))
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
jsonlite::write_json(answer, sub("R$", "json", script), digits = I(12), dataframe = "columns")
