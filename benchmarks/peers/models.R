# R's answers to the checks in tests/steps/model_tables.py.
suppressMessages(for (name in c("lmerTest", "glmnet", "metafor", "BayesFactor", "mclust")) library(name, character.only = TRUE))
answers <- list()
keep <- function(check, term, ...) {
  term <- gsub("(group|site|load)(patient|control|a|b|c)", "\\1[\\2]", sub("(Intercept)", "intercept", term, fixed = TRUE))
  columns <- list(...)
  for (column in names(columns))
    answers[[length(answers) + 1]] <<- data.frame(seed, check, term, column, value = as.numeric(columns[[column]]))
}
table_of <- function(check, fit) {
  found <- coef(summary(fit))
  keep(check, rownames(found), estimate = found[, 1], standard_error = found[, 2], p = found[, ncol(found)])
  if ("df" %in% colnames(found)) {
    keep(check, rownames(found), df = found[, "df"])
    keep(check, c("reml_criterion", "residual_sd", "sd(intercept)"), estimate = c(REMLcrit(fit), sigma(fit), sqrt(VarCorr(fit)[[1]][1, 1])))
  }
}
silhouette <- function(labels, distances) mean(sapply(seq_along(labels), function(i) {
  means <- tapply(distances[i, -i], labels[-i], mean)
  own <- names(means) == labels[i]
  if (any(own)) (min(means[!own]) - means[own]) / max(min(means[!own]), means[own]) else 0
}))
for (seed in seq_len(as.integer(commandArgs(TRUE)[1])) - 1) {
  people <- read.csv(sprintf("people%d.csv", seed), stringsAsFactors = TRUE)
  trials <- read.csv(sprintf("trials%d.csv", seed), stringsAsFactors = TRUE)
  table_of("lm", fit <- lm(y ~ age + group + site + age:group + group:site, people))
  keep("lm", c("r_squared", "adjusted_r_squared", "aic"), estimate = c(summary(fit)$r.squared, summary(fit)$adj.r.squared, AIC(fit)))
  fit <- lm(y ~ group:site + group + age:site, people)
  keep("lm_nested", "r_squared", estimate = summary(fit)$r.squared, df2 = fit$df.residual)
  table_of("glm", glm(event ~ age + group + x1 + age:group, binomial, people))

  whole <- na.omit(people[c("y", "age", "x1", "x2", "x3")])
  fit <- coef(glmnet(as.matrix(whole[-1]), whole$y, lambda = 0.1, thresh = 1e-20))
  keep("lasso", rownames(fit), estimate = fit[, 1])
  # glmnet divides the quadratic part of its penalty by the outcome's standard deviation.
  quadratic <- 0.2 * 0.7 * sqrt(mean((whole$y - mean(whole$y))^2))
  fit <- coef(glmnet(as.matrix(whole[-1]), whole$y, lambda = 0.06 + quadratic, alpha = 0.06 / (0.06 + quadratic), thresh = 1e-20))
  keep("elastic_net", rownames(fit), estimate = fit[, 1])
  keep("bayes", "log_bayes_factor", estimate = lmBF(y ~ age + x1 + x2 + x3, whole)@bayesFactor$bf)

  control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")
  table_of("intercepts", lmer(y ~ load * group + (1 | participant), trials, control = control))
  table_of("slopes", lmer(y ~ load * group + (load | participant), trials, control = control))
  table_of("numeric_slope", lmer(y ~ dose + group + (dose | participant), trials, control = control))

  fit <- rma(y, sei = standard_error, data = people[!is.na(people$y), ], test = "knha", control = list(threshold = 1e-12))
  keep("meta", c("pooled", "tau_squared", "i_squared", "heterogeneity"), estimate = c(fit$b, fit$tau2, fit$I2 / 100, fit$QE))
  keep("meta", "pooled", standard_error = fit$se, p = fit$pval)
  keep("meta", "prediction", ci_low = predict(fit)$pi.lb)

  points <- scale(na.omit(people[c("x1", "x2", "x3")]))
  keep("k_means", "inertia", estimate = kmeans(points, 4, 100, 500)$tot.withinss)
  for (check in c("ward", "average")) {
    distances <- dist(points, if (check == "ward") "euclidean" else "manhattan")
    tree <- hclust(distances, if (check == "ward") "ward.D2" else "average")
    keep(check, c("silhouette", "cophenetic_correlation"), estimate = c(silhouette(cutree(tree, 3), as.matrix(distances)), cor(distances, cophenetic(tree))))
  }
  fit <- Mclust(points, 3, "EEE", control = emControl(tol = 1e-10), verbose = FALSE)
  keep("mixture", c("log_likelihood", "bic"), estimate = c(fit$loglik, -fit$bic))
}
write.csv(do.call(rbind, answers), "answers.csv", row.names = FALSE)
