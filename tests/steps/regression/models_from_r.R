# R's answers to the checks of test_against_r.py. models_from_r.py runs this; the committed answers are R 4.2.2's.
suppressMessages(for (name in c("lmerTest", "emmeans", "glmnet", "metafor", "BayesFactor", "mclust")) library(name, character.only = TRUE))
answers <- list()
keep <- function(check, term, ..., output = "", compared = "") {
  term <- gsub("(group|site|load)(patient|control|a|b|c)", "\\1[\\2]", sub("(Intercept)", "intercept", term, fixed = TRUE))
  columns <- list(...)
  for (column in names(columns))
    answers[[length(answers) + 1]] <<- data.frame(check, output, term, compared, column, value = as.numeric(columns[[column]]))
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
read <- function(name) read.csv(paste0(name, ".csv"), stringsAsFactors = TRUE)
people <- read("people")
trials <- read("trials")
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

# Average effects. `wanted` lists the columns of each term.
emm_options(lmer.df = "satterthwaite", cov.keep = character(0), msg.interaction = FALSE, msg.nesting = FALSE)
effects_of <- function(check, fit, data, wanted) for (columns in strsplit(wanted, ":")) {
  factors <- Filter(function(name) is.factor(data[[name]]), columns)
  slope <- setdiff(columns, factors)
  specs <- if (length(factors)) factors else ~1
  grid <- if (length(slope)) emtrends(fit, specs, var = slope, nesting = NULL) else emmeans(fit, specs, nesting = NULL)
  if (length(factors)) grid <- contrast(grid, interaction = "revpairwise")
  found <- as.data.frame(summary(grid, infer = TRUE, adjust = "none"))
  compared <- if (!length(factors)) "" else if (length(factors) == 1) found[[1]] else sprintf("(%s) \u00d7 (%s)", found[[1]], found[[2]])
  figures <- rev(found)  # p, t, upper limit, lower limit, df, standard error, estimate
  keep(check, paste(columns, collapse = ":"), estimate = figures[[7]], standard_error = figures[[6]], ci_low = figures[[4]],
       p = figures[[1]], output = "effects", compared = compared)
  if (!inherits(fit, "glm")) keep(check, paste(columns, collapse = ":"), df = figures[[5]], output = "effects", compared = compared)
}
# Type III tests, with covariates centred and orthonormal contrasts. lmerTest's df depend a little on the contrasts.
centred <- function(formula, data) {
  data <- na.omit(data[all.vars(formula)])
  for (name in all.vars(formula)[-1])
    if (is.factor(data[[name]])) contrasts(data[[name]]) <- contr.poly(nlevels(data[[name]])) else data[[name]] <- data[[name]] - mean(data[[name]])
  data
}
keep_f <- function(check, term, f, df, df2, p) keep(check, term, statistic = f, df = df, df2 = df2, p = p, output = "terms")
linear <- function(check, formula, data, wanted) {
  effects_of(check, lm(formula, data), data, wanted)
  fit <- lm(formula, centred(formula, data))
  labels <- attr(terms(fit), "term.labels")
  if (anyNA(coef(fit))) {
    found <- drop1(fit, test = "F")[-1, ]
    keep_f(check, rownames(found), found$`F value`, found$Df, fit$df.residual, found$`Pr(>F)`)
  } else {
    found <- car::Anova(fit, type = 3)[labels, ]
    keep_f(check, labels, found$`F value`, found$Df, fit$df.residual, found$`Pr(>F)`)
  }
}
mixed <- function(check, formula, data, wanted) {
  fit <- do.call(lmer, list(formula, data, control = control))
  effects_of(check, fit, data, wanted)
  # Nakagawa and Schielzeth (2013), with Johnson's (2014) mean variance of the random effects.
  z <- getME(fit, "mmList")[[1]]
  shares <- c(var(predict(fit, re.form = NA)), mean(diag(z %*% VarCorr(fit)[[1]] %*% t(z))), sigma(fit)^2)
  keep(check, c("marginal_r_squared", "conditional_r_squared"), estimate = cumsum(shares)[1:2] / sum(shares))
  fit <- do.call(lmer, list(formula, centred(formula, data), control = control))
  labels <- attr(terms(fit), "term.labels")
  x <- model.matrix(fit)
  for (term in if (is.null(attr(x, "col.dropped"))) seq_along(labels) else length(labels)) {
    found <- contestMD(fit, diag(ncol(x))[attr(x, "assign") == term, , drop = FALSE])
    keep_f(check, labels[term], found$`F value`, found$NumDF, found$DenDF, found$`Pr(>F)`)
  }
}
linear("lm", y ~ age + group + site + age:group + group:site, people, c("age", "group", "site", "age:group"))
linear("lm_empty_cell", y ~ age + group * site, read("people_empty_cell"), c("age", "group", "site"))
linear("lm_three_way", y ~ age * group * site, read("people_two_sites"), c("age", "group", "site", "age:site", "group:site", "age:group:site"))
effects_of("lm_nested", lm(y ~ group:site + group + age:site, people), people, c("age", "group", "site"))
mixed("intercepts", y ~ load * group + (1 | participant), trials, c("load", "group"))
mixed("slopes", y ~ load * group + (load | participant), trials, c("load", "group"))
# lmer does not converge on the raw dose. Moving its origin changes no average effect.
mixed("covariate", y ~ dose * group + (dose | participant), transform(trials, dose = dose - 5), c("dose", "group", "dose:group"))
mixed("mixed_empty_cell", y ~ load * group + (1 | participant), read("trials_empty_cell"), c("load", "group"))
formula <- event ~ age * group + site
effects_of("glm_sites", glm(formula, binomial, people), people, c("age", "group", "site", "age:group"))
found <- car::Anova(glm(formula, binomial, centred(formula, people)), type = 3, test.statistic = "Wald")[-1, ]
keep("glm_sites", rownames(found), statistic = found$Chisq, df = found$Df, p = found$`Pr(>Chisq)`, output = "terms")

answers <- do.call(rbind, answers)
answers$value <- signif(answers$value, 10)
write.csv(answers, commandArgs(TRUE)[1], row.names = FALSE, quote = FALSE, na = "", fileEncoding = "UTF-8")
