# R's side of the benchmark. Run by run.py, which names one of the `tasks` at the end.

# The shortest of as many runs as fit in 0.3 s, and of two at least if one is under 1 s.
best_time <- function(call) {
  times <- c()
  while (length(times) == 0 || sum(times) < if (length(times) == 1) 1 else 0.3) {
    start <- Sys.time()
    answer <- call()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  list(seconds = min(times), answer = answer)
}

time_fit <- function(model, data) {
  # R's users hold groups as factors.
  bars <- reformulas::findbars(formula_of(model))
  for (name in unique(unlist(lapply(bars, function(bar) all.vars(bar[[3]]))))) {
    data[[name]] <- factor(data[[name]])
  }
  setTimeLimit(elapsed = 20, transient = TRUE)
  on.exit(setTimeLimit())
  best_time(function() {
    fit <- fit_lme4(model, data)
    list(full_loglik(fit), I(unname(fixef(fit))), I(unname(sqrt(diag(vcov(fit))))))
  })
}

time_bootstrap <- function(model, data) {
  fit <- fit_lme4(model, data)
  best_time(function() apply(bootMer(fit, fixef, nsim = 100, seed = 1)$t, 2, sd))
}

# Coverage of a slope's ±2 SE interval when unexplained variation is left out of a regression.
coverage <- function(replicates, n, binary, slope, hidden) {
  mean(replicate(replicates, {
    x <- rnorm(n)
    truth <- slope()
    eta <- -1 + truth * x + hidden(n)
    y <- if (binary) rbinom(n, 1, plogis(eta)) else rnorm(n, eta)
    estimate <- coef(summary(if (binary) glm(y ~ x, binomial) else lm(y ~ x)))["x", ]
    abs(estimate[[1]] - truth) < 2 * estimate[[2]]
  }))
}

time_study <- function(model, settings) {
  set.seed(1)
  best_time(function() {
    sapply(split(settings, seq_len(nrow(settings))), function(s) {
      coverage(
        s$replicates, s$n, s$family == "binomial",
        function() rnorm(1, s$slope, s$slope_sd),
        function(n) rowSums(matrix(rnorm(n * s$omitted, sd = s$sd), n))
      )
    })
  })
}

# Each answers with one number, which our result must hold too.
inference <- list(
  summary = function(fit) coef(summary(lmerTest::as_lmerModLmerTest(fit)))[2, "df"],
  anova = function(fit) anova(lmerTest::as_lmerModLmerTest(fit))[1, "F value"],
  kenward_roger = function(fit) {
    anova(lmerTest::as_lmerModLmerTest(fit), ddf = "Kenward-Roger")[1, "DenDF"]
  },
  marginal_means = function(fit) {
    summary(emmeans::emmeans(fit, "Treatment", lmer.df = "satterthwaite"))$emmean[1]
  },
  profile = function(fit) confint(fit, quiet = TRUE)[1, 2],
  compare = function(fit) anova(update(fit, . ~ Days + (1 | Subject)), fit)$Chisq[2],
  random_effects = function(fit) as.data.frame(ranef(fit))$condsd[1],
  predict = function(fit) predict(fit, model.frame(fit))[[1]],
  simulate = function(fit) sd(unlist(simulate(fit, 100)))
)

time_inference <- function(model, data) {
  fit <- fit_lme4(model, data)
  best_time(function() inference[[sub("_large$", "", model$name)]](fit))
}

tasks <- list(
  fit = time_fit, bootstrap = time_bootstrap, study = time_study, inference = time_inference
)
answer_each(tasks[[arguments[3]]])
