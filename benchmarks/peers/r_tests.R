# R's answers for benchmarks/statistics_agreement.py, on each set of the table in args[1].
suppressMessages({library(afex); library(emmeans); library(BayesFactor); library(pwr)})
options(warn = -1)
args <- commandArgs(TRUE)
all <- read.csv(args[1], stringsAsFactors = TRUE)
rows <- list()
put <- function(case, ..., term = "") {
  x <- unlist(lapply(list(...), unname))
  rows[[length(rows) + 1]] <<- data.frame(set, case, term, column = names(x), expected = x)
}
interval <- function(case, t, estimate = t$estimate)
  put(case, p = t$p.value, estimate = estimate, ci_low = t$conf.int[1], ci_high = t$conf.int[2])
plain <- function(case, t) put(case, p = t$p.value, statistic = t$statistic)
terms <- function(case, fit) {
  a <- fit$anova_table
  for (i in seq_len(nrow(a)))
    put(case, term = rownames(a)[i], df = a[i, 1], df2 = a[i, 2], statistic = a$F[i], effect_size = a$pes[i], p = a[i, 6])
}
for (set in unique(all$set)) {
  long <- all[all$set == set, ]
  long$participant <- factor(long$participant)
  two <- long[long$hand == "l", ]
  d <- two[two$load == "a", ]
  b <- two$y[two$load == "b"]
  x <- d$y[d$group == "q"]; y <- d$y[d$group == "p"]
  for (side in c("two.sided", "greater", "less")) {
    named <- function(case) paste(case, sub(".", "_", side, fixed = TRUE))
    ranked <- function(case, t) {
      plain(named(case), t)
      if (grepl("exact", t$method)) interval(named(case), t)
    }
    interval(named("one_sample_t"), t.test(d$y, mu = 0.2, alternative = side))
    interval(named("paired_t"), t.test(b, d$y, paired = TRUE, alternative = side))
    t <- t.test(x, y, alternative = side); interval(named("two_sample_t"), t, -diff(t$estimate))
    ranked("wilcoxon", wilcox.test(b, d$y, paired = TRUE, alternative = side, conf.int = TRUE))
    ranked("mann_whitney", wilcox.test(x, y, alternative = side, conf.int = TRUE))
    interval(named("pearson"), cor.test(d$y, d$age, alternative = side))
    for (method in c("spearman", "kendall")) {
      t <- cor.test(d$y, d$age, method = method, alternative = side)
      put(named(method), estimate = t$estimate, p = t$p.value)
    }
    put(named("fisher_2x2"), p = fisher.test(d$yes, d$group, alternative = side)$p.value)
    region <- list(two.sided = NULL, greater = c(0, Inf), less = c(-Inf, 0))[[side]]
    put(named("bayes_t"), bayes_factor = extractBF(ttestBF(na.omit(x), na.omit(y), nullInterval = region))$bf[1])
  }
  plain("kolmogorov_smirnov", ks.test(x, y))
  plain("shapiro_wilk", shapiro.test(d$y))
  plain("kruskal_wallis", kruskal.test(y ~ site, d))
  plain("friedman", friedman.test(matrix(two$y, ncol = 3, byrow = TRUE)))
  plain("chi_square_2x2", chisq.test(d$yes, d$group))
  plain("chi_square", chisq.test(d$kind, d$site))
  plain("welch_anova", oneway.test(y ~ site, d))
  put("fisher", p = fisher.test(d$kind, d$site, workspace = 2e7)$p.value)
  t <- summary(lm(y ~ age + site, d))$coefficients["age", ]; put("partial", statistic = t[3], p = t[4])
  fit <- function(data, ...) suppressMessages(aov_ez("participant", "y", data, ..., anova_table = list(es = "pes")))
  terms("anova_between", fit(d, between = c("group", "site")))
  mixed <- fit(long, between = c("group", "site"), within = c("load", "hand"))
  terms("anova_mixed", mixed)
  put("anova_mixed", term = "load", sphericity_p = summary(mixed)$sphericity.tests["load", 2])
  for (name in c("site", "load")) {
    t <- as.data.frame(suppressMessages(pairs(emmeans(mixed, name), reverse = TRUE, adjust = "none")))
    for (i in 1:3)
      put("pairwise", term = paste(name, t$contrast[i]), estimate = t$estimate[i], df = t$df[i], p = t$p.value[i])
  }
  n <- nrow(d)
  put("power_t", estimate = pwr.t.test(n, 0.3)$power)
  put("power_r", estimate = pwr.r.test(n, 0.3)$power)
  put("power_anova", estimate = pwr.anova.test(3, n, 0.3)$power)
}
write.csv(do.call(rbind, rows), args[2], row.names = FALSE)
