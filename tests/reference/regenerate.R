# R's answers for the reference models. Run it through catalogue.py.
# Log-likelihoods keep every constant; a GLMM's errors come from the Hessian of all parameters.

tight <- list(rhoend = 1e-11, maxfun = 1e5)

describe <- function(source, n, loglik, estimate, se, random, ...) {
  list(
    source = source, n = n, loglik = as.numeric(loglik), terms = I(names(estimate)),
    estimate = I(unname(estimate)), se = I(unname(se)), random = random, ...
  )
}

# Newton steps from near the minimum, with a Hessian from differences of the gradient.
polish <- function(par, gradient, steps = 1e-4) {
  hessian_at <- function(par) {
    optimHess(par, identity, gradient, control = list(ndeps = rep_len(steps, length(par))))
  }
  for (round in 1:10) {
    hessian <- hessian_at(par)
    start <- par
    for (step in 1:4) par <- par - solve(hessian, c(gradient(par)))
    if (max(abs(par - start) * sqrt(diag(hessian))) < 1e-3) {
      return(list(par = par, se = sqrt(diag(solve(hessian)))))
    }
  }
  stop("Newton's method did not settle")
}

linear <- function(model, data) {
  fit_from <- function(start) {
    control <- lmerControl("bobyqa", optCtrl = tight, calc.derivs = FALSE)
    fit_with(lmerTest::lmer, model, data, REML = model$reml, control = control, start = start)
  }
  fit <- fit_from(NULL)
  if (isSingular(fit)) { # lme4 can stop on a bound that is no optimum
    set.seed(1)
    fits <- c(fit, replicate(10, fit_from(runif(length(getME(fit, "theta")), 0.05, 1))))
    fit <- fits[[which.max(sapply(fits, logLik))]]
  }
  table <- coef(summary(fit))
  answer <- describe(
    "lme4, lmerTest", nobs(fit), logLik(fit), fixef(fit), table[, 2], random_terms(fit),
    sigma = sigma(fit), singular = isSingular(fit)
  )
  if (!answer$singular) answer$df <- I(unname(table[, "df"]))
  answer
}

fit_tmb <- function(model, data) {
  # From its own start glmmTMB can fail on a gamma model.
  start <- if (model$family == "gamma") {
    beta <- coef(glm(reformulas::nobars(formula_of(model)), family_of(model), data))
    c(list(beta = beta), if (identical(model$link, "inverse")) list(theta = log(min(beta) / 4)))
  }
  fit_with(glmmTMB::glmmTMB, model, data, family = family_of(model), start = start)
}

laplace <- function(model, data) {
  fit <- fit_tmb(model, data)
  # Steps in proportion to each parameter's own scale, whatever the units of the predictors.
  best <- polish(fit$fit$par, fit$obj$gr, 1e-2 / sqrt(diag(solve(fit$sdr$cov.fixed))))
  loglik <- -fit$obj$fn(best$par)
  report <- fit$obj$report()
  terms <- fit$modelInfo$reTrms$cond$cnms
  covariances <- Map(function(names, sd, correlation) {
    if (length(correlation) < 2) correlation <- diag(length(sd))
    structure(correlation * outer(sd, sd), dimnames = list(names, names))
  }, terms, report$sd, report$corr)
  fixed <- names(best$par) == "beta"
  answer <- describe(
    "glmmTMB", nobs(fit), loglik, setNames(best$par[fixed], names(fixef(fit)$cond)),
    best$se[fixed], describe_terms(covariances, names(terms))
  )
  if ("betadisp" %in% names(best$par)) answer$shape <- exp(best$par[["betadisp"]])
  answer
}

quadrature <- function(model, data) {
  control <- glmerControl("bobyqa", optCtrl = tight, tolPwrss = 1e-12)
  fit <- fit_lme4(model, data, control = control)
  # lme4's own Hessian takes steps so small that the noise of its inner loop can swamp them.
  deviance <- fit_lme4(model, data, control = control, devFunOnly = TRUE)
  steps <- 0.05 * c(getME(fit, "theta") / 10, sqrt(diag(vcov(fit, use.hessian = FALSE))))
  hessian <- optimHess(c(getME(fit, "theta"), fixef(fit)), deviance, control = list(ndeps = steps))
  describe(
    "lme4", nobs(fit), full_loglik(fit), fixef(fit), sqrt(diag(solve(hessian / 2)))[-1],
    random_terms(fit),
    singular = isSingular(fit)
  )
}

# The likelihood of one vector-valued term (logit or log link) as a plain sum over a fixed,
# even grid of standard normal effects: no modes, no curvature, no Gauss-Hermite nodes.
grid_likelihood <- function(fit, step) {
  X <- getME(fit, "X")
  Z <- getME(fit, "mmList")[[1]]
  group <- as.integer(getME(fit, "flist")[[1]])
  trials <- weights(fit)
  y <- getME(fit, "y") * trials
  binary <- family(fit)$family == "binomial"
  constant <- sum(if (binary) lchoose(trials, round(y)) else -lgamma(y + 1))
  axis <- step * (-ceiling(6 / step):ceiling(6 / step))
  U <- as.matrix(expand.grid(rep(list(axis), ncol(Z))))
  U <- U[rowSums(U^2) <= 36, ]
  log_prior <- rowSums(dnorm(U, log = TRUE)) + ncol(Z) * log(step)
  lower <- lower.tri(diag(ncol(Z)), diag = TRUE)
  function(par) {
    factor <- replace(lower * 0, lower, par[-seq_len(ncol(X))])
    eta <- c(X %*% par[seq_len(ncol(X))]) + tcrossprod(Z %*% factor, U)
    e <- exp(eta)
    joint <- sweep(rowsum(y * eta - if (binary) trials * log1p(e) else e, group), 2, log_prior, "+")
    peak <- apply(joint, 1, max)
    mass <- exp(joint - peak)
    score <- (y - if (binary) trials * e / (1 + e) else e) * (mass / rowSums(mass))[group, ]
    list(
      value = sum(peak + log(rowSums(mass))) + constant,
      gradient = c(crossprod(X, rowSums(score)), crossprod(Z, score %*% U)[lower]),
      covariance = structure(tcrossprod(factor), dimnames = list(colnames(Z), colnames(Z)))
    )
  }
}

brute_force <- function(model, data) {
  start <- fit_lme4(modifyList(model, list(nagq = 1)), data)
  likelihood <- grid_likelihood(start, model$grid_step)
  best <- polish(c(fixef(start), getME(start, "theta")), function(par) -likelihood(par)$gradient)
  finer <- grid_likelihood(start, 0.75 * model$grid_step)(best$par)
  stopifnot("the grid is too coarse" = abs(finer$value - likelihood(best$par)$value) < 1e-4)
  fixed <- seq_along(fixef(start))
  describe(
    "grid integration", nobs(start), finer$value, best$par[fixed], best$se[fixed],
    describe_terms(list(finer$covariance), names(getME(start, "cnms")))
  )
}

answer_each(digits = 11, function(model, data) {
  cat(model$name, "\n")
  if (model$family == "gaussian") {
    linear(model, data)
  } else if (!is.null(model$grid_step)) {
    brute_force(model, data)
  } else if (model$nagq > 1) {
    quadrature(model, data)
  } else {
    laplace(model, data)
  }
})
