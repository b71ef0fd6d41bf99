# lme4's optimum for each random design, with its default settings. Run by fuzz.py.

answer_each(function(model, data) {
  fit <- fit_lme4(model, data)
  list(
    loglik = as.numeric(logLik(fit)), terms = I(names(fixef(fit))),
    estimate = I(unname(fixef(fit))), sigma = sigma(fit), random = random_terms(fit)
  )
})
