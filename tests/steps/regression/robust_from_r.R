# R's answers to the checks of test_robust_against_r.py. robust_from_r.py runs this; the committed answers are R 4.2.2's.
suppressMessages(for (name in c("lmerTest", "emmeans", "clubSandwich", "afex", "metafor", "BayesFactor", "psych"))
  library(name, character.only = TRUE))
emm_options(lmer.df = "satterthwaite", cov.keep = character(0), msg.interaction = FALSE, msg.nesting = FALSE)
control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")
answers <- list()
# `row` has the cells that name a row, joined by "/".
keep <- function(check, output, row, ...) {
  columns <- list(...)
  for (column in names(columns))
    answers[[length(answers) + 1]] <<- data.frame(check, output, row, column, value = as.numeric(columns[[column]]))
}
read <- function(name) read.csv(paste0(name, ".csv"), stringsAsFactors = TRUE)
people <- read("people")
trials <- read("trials")
cells <- read("cells")
# With sum contrasts and centred numbers, a term's coefficients are its type III hypothesis.
balanced <- function(data, columns) {
  data <- droplevels(na.omit(data[c("participant", "y", columns)]))
  for (name in columns)
    if (is.factor(data[[name]])) contrasts(data[[name]]) <- contr.sum(nlevels(data[[name]])) else data[[name]] <- data[[name]] - mean(data[[name]])
  data
}
robust_terms <- function(check, output, fit, cluster, labels = attr(terms(fit), "term.labels")) {
  covariance <- vcovCR(fit, cluster = cluster, type = "CR2")
  for (label in labels) {
    columns <- which(attr(model.matrix(fit), "assign") == match(label, attr(terms(fit), "term.labels")))
    found <- Wald_test(fit, constrain_zero(columns), covariance, test = "HTZ")
    keep(check, output, label, statistic = found$Fstat, df = found$df_num, df2 = found$df_denom, p = found$p_val)
  }
}
robust_coefficients <- function(check, fit, cluster) {
  found <- coef_test(fit, vcovCR(fit, cluster = cluster, type = "CR2"))
  names <- gsub("(group|site|load)(patient|a|b|c)", "\\1[\\2]", sub("(Intercept)", "intercept", rownames(found), fixed = TRUE))
  keep(check, "coefficients", names, estimate = found$beta, standard_error = found$SE, df = found$df_Satt, p = found$p_Satt)
}

# Unequal variances
data <- na.omit(people[c("participant", "y", "age", "group", "site")])
fit <- lm(y ~ age + group * site, data)
robust_coefficients("robust_lm", fit, data$participant)
found <- Wald_test(fit, constrain_zero(2:length(coef(fit))), vcovCR(fit, data$participant, "CR2"), test = "HTZ")
keep("robust_lm", "coefficients", "r_squared", statistic = found$Fstat, df2 = found$df_denom, p = found$p_val)
data <- balanced(people, c("age", "group", "site"))
for (check in c("robust_lm", "robust_ancova"))
  robust_terms(check, if (check == "robust_lm") "terms" else "tests", lm(y ~ age + group * site, data), data$participant)
data <- na.omit(trials)
robust_coefficients("robust_mixed", lme4::lmer(y ~ load * group + (load | participant), data, control = control), data$participant)
data <- balanced(trials, c("load", "group"))
robust_terms("robust_mixed", "terms", lme4::lmer(y ~ load * group + (load | participant), data, control = control), data$participant)
data <- balanced(cells[!cells$participant %in% cells$participant[is.na(cells$y)], ], c("group", "load"))
robust_terms("robust_split_plot", "tests", lm(y ~ group * load, data), data$participant)

first <- na.omit(people$y[people$group == "patient"])
second <- na.omit(people$y[people$group == "control"])
# Brunner and Munzel's statistic is half of Welch's t on each value's place in the other group.
found <- t.test(ecdf(second)(first), ecdf(first)(second))
keep("brunner_munzel", "tests", "", p = 2 * pt(-abs(found$statistic) / 2, found$parameter))
found <- t.test(first, second)
size <- mean(c(var(first), var(second))) / found$stderr^2
n <- found$parameter + 1
keep("welch_bayes", "tests", "", p = found$p.value, bayes_factor = exp(ttest.tstat(found$statistic, n, rscale = sqrt(size / n / 2))$bf))
data <- people[!is.na(people$y), ]
found <- robust(rma(y, sei = standard_error, weights = 1, data = data), cluster = data$participant)
keep("equal_weights", "summary", "pooled", estimate = found$b, standard_error = found$se, p = found$pval)

# Marginal means
means_of <- function(check, fit, factors) {
  grid <- emmeans(fit, factors, nesting = NULL)
  found <- as.data.frame(grid)
  keep(check, "means", do.call(paste, c(found[factors], sep = "/")), estimate = found$emmean, standard_error = found$SE,
       df = found$df, ci_low = found$lower.CL, ci_high = found$upper.CL)
  for (name in factors) {
    other <- setdiff(factors, name)
    found <- as.data.frame(contrast(grid, "revpairwise", by = if (length(other)) other, adjust = "none"))
    row <- paste0(found$contrast, if (length(other)) paste(" at", other, found[[other]]))
    keep(check, "contrasts", row, estimate = found$estimate, standard_error = found$SE, df = found$df, p = found$p.value)
  }
}
means_of("means_one", lmer(y ~ dose + load * group + (1 | participant), trials, control = control), "group")
means_of("means_two", lmer(y ~ load * group + (load | participant), trials, control = control), c("group", "load"))
gap <- read("trials_empty_cell")
means_of("means_empty_cell", lmer(y ~ dose + load * group + (1 | participant), gap, control = control), c("group", "load"))
means_of("means_empty_margin", lmer(y ~ dose + load * group + (1 | participant), gap, control = control), "load")
means_of("means_lm", lm(y ~ age * group + site, people), "group")

# Analysis of covariance
data <- balanced(people, c("age", "x1", "group", "site"))
fit <- lm(y ~ group + age + x1 + site, data)
found <- car::Anova(fit, type = 3)[2:5, ]
keep("ancova", "tests", rownames(found), statistic = found$`F value`, df = found$Df, df2 = fit$df.residual, p = found$`Pr(>F)`)
keep("ancova", "tests", "age", estimate = coef(fit)["age"])
data <- balanced(people, c("age", "group", "site"))
found <- as.data.frame(contrast(emmeans(lm(y ~ group * site + age, data), "site"), "revpairwise", adjust = "none"))
keep("ancova_two_way", "pairwise", found$contrast, estimate = found$estimate, standard_error = found$SE, p = found$p.value)
data <- cells[!cells$participant %in% cells$participant[is.na(cells$y) | is.na(cells$age)], ]
data$age <- data$age - mean(data$age)
fit <- aov_ez("participant", "y", data, between = "group", within = "load", covariate = "age", factorize = FALSE)
found <- anova(fit, es = "pes")
keep("ancova_split_plot", "tests", rownames(found), statistic = found$F, df = found$`num Df`, df2 = found$`den Df`,
     p = found$`Pr(>F)`, effect_size = found$pes)
found <- as.data.frame(contrast(emmeans(fit, "load", model = "multivariate"), "revpairwise", adjust = "none"))
keep("ancova_split_plot", "pairwise", found$contrast, estimate = found$estimate, standard_error = found$SE, p = found$p.value)

# Intraclass correlations
wide <- reshape(cells[c("participant", "load", "y")], direction = "wide", idvar = "participant", timevar = "load")[-1]
found <- ICC(na.omit(wide), lmer = FALSE)$results
for (check in c("icc", "icc_averaged")) with(found[found$type %in% paste0("ICC", 2:3, if (check != "icc") "k"), ],
  keep(check, "tests", c("agreement", "consistency"), estimate = ICC, statistic = F, df = df1, df2 = df2, p = p,
       ci_low = `lower bound`, ci_high = `upper bound`))

answers <- do.call(rbind, answers)
answers$value <- signif(answers$value, 10)
write.csv(answers, commandArgs(TRUE)[1], row.names = FALSE, quote = FALSE, na = "")
