# What every R script needs to read the models of catalogue.py and answer it (see `run_r` there).

suppressPackageStartupMessages({
  library(lme4)
  library(splines)
})
invisible(Sys.setlocale("LC_COLLATE", "C"))
arguments <- commandArgs(TRUE)[-(1:2)]

formula_of <- function(model) {
  as.formula(if (is.null(model$r_formula)) model$formula else model$r_formula)
}

family_of <- function(model) {
  family <- switch(model$family,
    binomial = binomial, poisson = poisson, gamma = Gamma, negative_binomial = glmmTMB::nbinom2
  )
  link <- if (model$family == "binomial") "logit" else "log"
  do.call(family, list(link = if (is.null(model$link)) link else model$link))
}

# The call that a user would type: names, not values, which R would spend time printing.
fit_with <- function(fitter, model, data, ...) {
  formula <- formula_of(model)
  environment(formula) <- environment()
  weights <- if (!is.null(model$weights)) list(weights = as.name(model$weights))
  do.call("fitter", c(list(formula, data = quote(data), ...), weights))
}

fit_lme4 <- function(model, data, ...) {
  switch(model$family,
    gaussian = fit_with(lmer, model, data, REML = model$reml, ...),
    negative_binomial = fit_with(glmer.nb, model, data, ...),
    fit_with(glmer, model, data, family = family_of(model), nAGQ = model$nagq, ...)
  )
}

# Under quadrature lme4 measures the log-likelihood from the model that fits every row exactly.
full_loglik <- function(fit) {
  y <- getME(fit, "y")
  w <- weights(fit)
  saturated <- if (!isGLMM(fit) || getME(fit, "devcomp")$dims[["nAGQ"]] == 1) {
    0
  } else if (family(fit)$family == "poisson") {
    w * dpois(y, y, log = TRUE)
  } else {
    dbinom(round(y * w), w, y, log = TRUE)
  }
  as.numeric(logLik(fit)) + sum(saturated)
}

describe_terms <- function(covariances, groups) {
  unname(Map(function(covariance, group) {
    sd <- sqrt(diag(covariance))
    correlation <- covariance / pmax(outer(sd, sd), 1e-300)
    list(
      group = group, terms = I(rownames(covariance)), sd = I(unname(sd)),
      correlation = I(correlation[lower.tri(correlation)])
    )
  }, covariances, groups))
}

random_terms <- function(fit) describe_terms(VarCorr(fit), names(getME(fit, "cnms")))

# A model that R cannot fit is answered with the error, so that the others are not lost.
answer_each <- function(answer, digits = 17) {
  answers <- structure(list(), names = character())
  for (model in jsonlite::read_json(arguments[1])) {
    data <- read.csv(model$source, stringsAsFactors = TRUE, na.strings = "")
    answers[[model$name]] <- tryCatch(
      suppressWarnings(suppressMessages(answer(model, data))),
      error = function(error) list(error = conditionMessage(error))
    )
  }
  jsonlite::write_json(answers, arguments[2], auto_unbox = TRUE, digits = I(digits))
}
