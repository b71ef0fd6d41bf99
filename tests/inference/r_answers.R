# R's answers for the jobs in inference_cases.py, which runs this. Prints the time that each took.
suppressMessages({library(lmerTest); library(emmeans); library(glmmTMB); library(jsonlite)})
paths <- commandArgs(TRUE)
jobs <- read_json(file.path(paths[1], "jobs.json"), simplifyVector = TRUE, simplifyDataFrame = FALSE)
table_of <- function(name) read.csv(file.path(paths[1], paste0(name, ".csv")), stringsAsFactors = TRUE)
tight <- list(rhoend = 1e-10, maxfun = 1e5)

# lme4's GLMM deviance is only as exact as its inner loop, so glmmTMB gives the Laplace fits.
fit_model <- function(name, formula = jobs$models[[name]]$formula, tmb = FALSE) {
  spec <- jobs$models[[name]]
  data <- table_of(name)
  arguments <- list(formula = as.formula(formula, env = globalenv()), data = data)
  if (!is.null(spec$weights)) arguments$weights <- data[[spec$weights]]
  mixed <- grepl("|", formula, fixed = TRUE)
  if (spec$family == "gaussian" && !tmb) {
    if (mixed) arguments$control <- lmerControl("bobyqa", optCtrl = tight)
    return(suppressMessages(do.call(if (mixed) "lmer" else "lm", arguments)))
  }
  family <- switch(spec$family, gamma = "Gamma", negative_binomial = "nbinom2", spec$family)
  family <- do.call(family, as.list(spec$link))
  if (mixed || tmb) {
    control <- glmmTMBControl(optCtrl = list(rel.tol = 1e-14, x.tol = 1e-12, sing.tol = 1e-20))
    return(suppressWarnings(do.call("glmmTMB", c(arguments, list(family = family, control = control)))))
  }
  arguments$control <- glm.control(1e-12, 100)
  if (spec$family == "negative_binomial") return(do.call(MASS::glm.nb, arguments))
  do.call("glm", c(arguments, list(family = family)))
}
fits <- sapply(names(jobs$models), fit_model, simplify = FALSE)

# Wald tests as Fox and Weisberg define them, from the coefficients under sum-to-zero coding.
wald_by_term <- function(name, type) {
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(old))
  fit <- fit_model(name)
  tmb <- inherits(fit, "glmmTMB")
  beta <- if (tmb) fixef(fit)$cond else coef(fit)
  cov <- if (tmb) vcov(fit)$cond else vcov(fit)
  owner <- attr(model.matrix(fit), "assign")
  parts <- attr(terms(fit), "factors") > 0
  wald <- function(terms) {
    k <- owner %in% terms
    if (any(k)) sum(beta[k] * solve(cov[k, k], beta[k])) else 0
  }
  do.call(rbind, lapply(seq_len(ncol(parts)), function(term) {
    containing <- setdiff(which(apply(parts, 2, function(other) all(other[parts[, term]]))), term)
    if (type == 3) containing <- NULL
    df <- sum(owner == term)
    data.frame(statistic = (wald(c(term, containing)) - wald(containing)) / df, df = df)
  }))
}

by_term <- function(job) {
  fit <- fits[[job$model]]
  if (!inherits(fit, "merMod")) return(wald_by_term(job$model, job$type))
  ddf <- if (job$df == "satterthwaite") "Satterthwaite" else "Kenward-Roger"
  table <- suppressMessages(anova(fit, type = job$type, ddf = ddf))
  data.frame(statistic = table$`F value`, df = table$NumDF, den_df = table$DenDF, p_value = table$`Pr(>F)`)
}

means <- function(job) {
  arguments <- list(
    fits[[job$model]], specs = job$of, by = job$by, at = job$at, offset = job$offset,
    weights = job$weights, lmer.df = job$df %||% "satterthwaite", type = job$scale %||% "response",
    level = job$level, data = table_of(job$model)
  )
  grid <- suppressMessages(do.call(emmeans, Filter(Negate(is.null), arguments)))
  shown <- as.data.frame(summary(grid))
  contrasts <- as.data.frame(summary(
    pairs(grid, adjust = job$adjust %||% "tukey"), infer = TRUE, level = job$level %||% 0.95
  ))
  numbers <- function(table) {
    at <- match("SE", names(table))
    setNames(table[(at - 1):(at + 3)], c("estimate", "se", "df", "lower", "upper"))
  }
  list(
    cells = I(do.call(paste, shown[c(job$of, job$by)])), means = numbers(shown),
    pairs = cbind(numbers(contrasts), p_value = contrasts$p.value)
  )
}

# Coefficients in the model's order, then the rest in the order of our table.
intervals <- function(name) {
  fit <- fits[[name]]
  # lme4 takes minutes over several variances, and MASS holds the shape fixed.
  several <- is(fit, "merMod") && length(getME(fit, "theta")) > 1
  if (several || inherits(fit, "negbin")) fit <- fit_model(name, tmb = TRUE)
  if (inherits(fit, "glmmTMB")) {
    kinds <- names(fit$obj$par)
    ends <- t(sapply(order(match(kinds, c("beta", "theta", "betadisp"))), function(k) {
      best <- fit$fit$par
      excess <- function(value) {
        whole <- function(rest) append(rest, value, k - 1)
        found <- nlminb(best[-k], \(x) fit$obj$fn(whole(x)), \(x) fit$obj$gr(whole(x))[-k])
        2 * (found$objective - fit$fit$objective) - qchisq(0.95, 1)
      }
      reach <- c(-6, 6) * sqrt(fit$sdr$cov.fixed[k, k])
      ends <- sapply(reach, function(far) {
        if (excess(best[k] + far) < 0) return(far * Inf)
        uniroot(excess, best[k] + c(0, far), tol = 1e-7)$root
      })
      correlated <- fit$modelInfo$reStruc$condReStruc
      correlated <- length(correlated) == 1 && correlated[[1]]$blockNumTheta == 3
      if (kinds[k] == "beta") return(ends)
      if (correlated && k == max(which(kinds == "theta"))) sin(atan(ends)) else exp(ends)
    }))
  } else if (inherits(fit, "merMod")) {
    ends <- suppressWarnings(confint(profile(fit)))
    ends <- ends[c(3:nrow(ends), 1:2), ]
  } else { # confint cuts at a normal quantile; an estimated dispersion calls for t
    level <- if (summary(fit)$dispersion == 1) 0.95 else 2 * pnorm(qt(0.975, df.residual(fit))) - 1
    ends <- confint(profile(fit, del = 0.2, maxsteps = 30), level = level)
  }
  data.frame(lower = unname(ends[, 1]), upper = unname(ends[, 2]))
}

comparison <- function(job) {
  large <- fits[[job$model]]
  small <- fit_model(job$model, job$null)
  scaled <- class(large)[1] == "lm" || class(large)[1] == "glm" && summary(large)$dispersion != 1
  if (scaled) {
    table <- anova(small, large, test = "F")
    return(list(statistic = table$F[2], df = table$Df[2], p_value = table$`Pr(>F)`[2]))
  }
  llf <- lapply(list(small, large), function(fit) logLik(if (is(fit, "merMod")) refitML(fit) else fit))
  ratio <- 2 * as.numeric(llf[[2]] - llf[[1]])
  df <- attr(llf[[2]], "df") - attr(llf[[1]], "df")
  list(statistic = ratio, df = df, p_value = pchisq(ratio, df, lower.tail = FALSE))
}

answer <- function(kind, work) {
  lines <- sapply(jobs[[kind]], function(job) {
    seconds <- system.time(found <- work(job))[["user.self"]]
    message(sprintf("%6.3f s  %s  %s", seconds, kind, paste(unlist(job), collapse = " ")))
    toJSON(found, dataframe = "columns", digits = I(8), na = "null", auto_unbox = kind == "comparisons")
  })
  sprintf('"%s": [\n%s\n]', kind, paste(lines, collapse = ",\n"))
}
parts <- mapply(answer, c("anovas", "means", "comparisons", "profiles"), c(by_term, means, comparison, intervals))
writeLines(c("{", paste(parts, collapse = ",\n"), "}"), paths[2])
