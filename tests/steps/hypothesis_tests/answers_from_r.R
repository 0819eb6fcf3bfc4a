# Writes people.csv (random tables) and answers_from_r.jsonl (R's answers on them) for test_against_r.py.
# Run it in this folder, with `Rscript answers_from_r.R`. The committed files are from R 4.2.2.
suppressMessages({library(afex); library(emmeans); library(BayesFactor); library(pwr); library(jsonlite)})
options(warn = -1)

# Skewed values in unequal groups, with gaps. The sizes lie on both sides of each switch to an approximate p.
set.seed(1)
cells <- c("a_l", "a_r", "b_l", "b_r", "c_l", "c_r")  # load and hand
simulate <- function(set, n, digits) {
  cell <- c(0:11 %% 6, sample(0:5, n - 12, TRUE, c(0.3, 0.1, 0.2, 0.1, 0.2, 0.1)))
  people <- data.frame(
    set, participant = 1:n, group = c("p", "q")[cell %% 2 + 1], site = c("u", "v", "w")[cell %/% 2 + 1],
    yes = sample(c("no", "yes"), n, TRUE), kind = sample(c("x", "y", "z"), n, TRUE), age = round(rnorm(n), digits))
  y <- matrix(rgamma(6 * n, 3), n) %*% diag(c(1, 1, 1.5, 1, 2, 1)) / 2 - 1.5 + 0.2 * people$age + 0.3 * (cell %% 2)
  y[cbind(sample(13:n, 3), c(1, 3, 6))] <- NA
  people[cells] <- round(y, digits)
  people
}
people <- rbind(simulate("small", 19, 5), simulate("tied", 30, 1), simulate("mid", 45, 5), simulate("large", 110, 6),
                simulate("huge", 240, 1))
write.csv(people, "people.csv", row.names = FALSE, quote = FALSE, na = "")
people <- read.csv("people.csv", stringsAsFactors = TRUE)
people$participant <- factor(people$participant)

# A case is a step, its parameters, and for each set the rows that `answer` gives. NA stands for no answer.
# Its table has the first cell (`one`), the left hand's three (`loads`), or all six.
lines <- c()
case <- function(step, table, given, answer, output = "tests", tolerance = 1e-7) {
  rows <- lapply(levels(people$set), function(set) {
    d <- people[people$set == set, ]
    d$y <- d$a_l
    data.frame(set, lapply(answer(d), unname))
  })
  record(step, table, given, do.call(rbind, rows), output, tolerance)
}
record <- function(step, table, given, expect, output, tolerance) {
  whole <- list(step = step, table = table, given = given, output = output, tolerance = tolerance, expect = expect)
  lines <<- c(lines, toJSON(whole, dataframe = "columns", auto_unbox = TRUE, digits = I(11), na = "string"))
}
interval <- function(t) list(ci_low = t$conf.int[1], ci_high = t$conf.int[2])
plain <- function(t) list(statistic = t$statistic, p = t$p.value)
with_df <- function(t) c(plain(t), df = unname(t$parameter[1]))
student <- function(t, estimate) c(with_df(t), interval(t), estimate = estimate, standard_error = t$stderr)
known <- function(x) x[!is.na(x)]
first <- function(d) known(d$y[d$group == "q"])
second <- function(d) known(d$y[d$group == "p"])
change <- function(d) known(d$b_l - d$a_l)
shift <- function(d) mean(first(d)) - mean(second(d))
pooled_sd <- function(d) sigma(lm(y ~ group, d))
normality <- function(y, group) min(1, nlevels(group) * tapply(y, group, function(x) shapiro.test(x)$p.value))
levene <- function(y, group) car::leveneTest(y, group)[1, 3]
paired <- list(factor = "load", levels = c("b", "a"))
unpaired <- list(factor = "group", levels = c("q", "p"))

for (side in c("two.sided", "greater", "less")) {
  sided <- list(alternative = sub(".", "_", side, fixed = TRUE), alpha = 0.1)
  shifted <- c(sided, mu = 0.25)
  test <- function(f, ...) f(..., alternative = side, conf.level = 0.9)
  limits <- function(estimate, error, back = identity) {
    reach <- qnorm(if (side == "two.sided") 0.95 else 0.9) * error
    list(ci_low = back(if (side == "less") -Inf else estimate - reach),
         ci_high = back(if (side == "greater") Inf else estimate + reach))
  }

  case("one_sample_t", "one", shifted, function(d) c(
    student(test(t.test, d$y, mu = 0.25), mean(known(d$y))), n = length(known(d$y)),
    effect_size = (mean(known(d$y)) - 0.25) / sd(known(d$y)), normality_p = shapiro.test(d$y)$p.value))
  case("paired_t", "loads", c(paired, shifted), function(d) c(
    student(test(t.test, d$b_l, d$a_l, paired = TRUE, mu = 0.25), mean(change(d))), n = length(change(d)),
    effect_size = (mean(change(d)) - 0.25) / sd(change(d))))
  for (equal in c(FALSE, TRUE))
    case("two_sample_t", "one", c(unpaired, shifted, equal_variance = equal), function(d) c(
      student(test(t.test, first(d), second(d), mu = 0.25, var.equal = equal), shift(d)),
      effect_size = (shift(d) - 0.25) / pooled_sd(d), n_first = length(first(d)), n_second = length(second(d)),
      normality_p = normality(d$y, d$group), equal_variance_p = levene(d$y, d$group)))
  case("z_test", "one", c(unpaired, shifted, sigma = 1.5), function(d) {
    error <- 1.5 * sqrt(1 / length(first(d)) + 1 / length(second(d)))
    z <- (shift(d) - 0.25) / error
    p <- c(two.sided = 2 * pnorm(-abs(z)), greater = pnorm(-z), less = pnorm(z))[[side]]
    c(limits(shift(d), error), estimate = shift(d), statistic = z, p = p, effect_size = (shift(d) - 0.25) / 1.5)
  })

  # `shifts` are the pairwise differences or means. Under ties R finds its interval in another way.
  ranked <- function(t, shifts, most, ties) c(
    plain(t), estimate = median(shifts), effect_size = unname(2 * t$statistic / most - 1),
    exact = as.numeric(grepl("exact", t$method)), if (ties) list(ci_low = NA, ci_high = NA) else interval(t))
  case("wilcoxon", "loads", c(paired, shifted), function(d) {
    x <- change(d)
    means <- outer(x, x, "+") / 2
    ranked(test(wilcox.test, x, mu = 0.25, conf.int = TRUE, tol.root = 1e-12), means[lower.tri(means, TRUE)],
           choose(length(x) + 1, 2), anyDuplicated(x))
  })
  case("mann_whitney", "one", c(unpaired, shifted), function(d) ranked(
    test(wilcox.test, first(d), second(d), mu = 0.25, conf.int = TRUE, tol.root = 1e-12),
    outer(first(d), second(d), "-"), length(first(d)) * length(second(d)), anyDuplicated(known(d$y))))

  case("correlation", "one", c(sided, against = "age"), function(d) {
    t <- test(cor.test, d$y, d$age)
    c(with_df(t), interval(t), estimate = unname(t$estimate), effect_size = unname(t$estimate))
  })
  # The intervals are those of Fieller, Hartley and Pearson (1957).
  for (method in c("spearman", "kendall"))
    case("correlation", "one", c(sided, against = "age", method = method), function(d) {
      t <- test(cor.test, d$y, d$age, method = method)
      n <- length(known(d$y))
      variance <- if (method == "kendall") 0.437 / (n - 4) else 1.06 / (n - 3)
      z <- if (method == "kendall") list(statistic = cor.test(d$y, d$age, method = method, exact = FALSE)$statistic)
      c(limits(atanh(t$estimate), sqrt(variance), tanh), z, estimate = unname(t$estimate), p = t$p.value)
    })

  # R finds the odds ratio and its limits to about four digits.
  fisher <- function(d) test(fisher.test, d$yes, d$group)
  case("fisher_exact", "one", c(sided, value = "yes", factor = "group"), function(d) list(p = fisher(d)$p.value))
  case("fisher_exact", "one", c(sided, value = "yes", factor = "group"), tolerance = 5e-3, function(d) c(
    interval(fisher(d)), estimate = unname(fisher(d)$estimate)))
  case("mcnemar", "loads", c(paired, sided, value = "positive"), function(d) {
    moves <- known((d$b_l > 0) - (d$a_l > 0))
    t <- test(binom.test, sum(moves > 0), sum(moves != 0))
    c(plain(t), estimate = mean(moves), effect_size = unname(t$estimate) - 0.5,
      standard_error = sqrt(mean((moves - mean(moves))^2) / length(moves)))
  })

  region <- list(two.sided = NULL, greater = c(0, Inf), less = c(-Inf, 0))[[side]]
  bayes <- function(...) list(bayes_factor = extractBF(ttestBF(..., nullInterval = region))$bf[1])
  case("bayes_t", "one", c(unpaired, sided), function(d) bayes(first(d), second(d)), tolerance = 1e-5)
  case("bayes_t", "one", c(shifted, prior_scale = 1), function(d) bayes(known(d$y), mu = 0.25, rscale = 1),
       tolerance = 1e-4)

  effect <- if (side == "less") -0.3 else 0.3
  planned <- list(
    one_sample_t = pwr.t.test(12, effect, 0.1, type = "one.sample", alternative = side),
    two_sample_t = pwr.t.test(12, effect, 0.1, alternative = side),
    z_test = pwr.norm.test(effect, 12, 0.1, alternative = side),
    correlation = pwr.r.test(12, effect, 0.1, alternative = side))
  for (name in names(planned))
    record("power", "one", c(sided, test = name, n = 12, effect_size = effect),
           data.frame(estimate = planned[[name]]$power, effect_size = effect), "power", 1e-7)
}
record("power", "one", list(test = "anova", groups = 4, n = 12, effect_size = 0.3),
       data.frame(estimate = pwr.anova.test(4, 12, 0.3)$power), "power", 1e-7)

# Two one-sided tests. The interval is the one whose limits those tests just reject.
equivalent <- function(low, high, ...) {
  above <- t.test(..., mu = low, alternative = "greater")
  below <- t.test(..., mu = high, alternative = "less")
  c(with_df(if (above$p.value > below$p.value) above else below), ci_low = above$conf.int[1], ci_high = below$conf.int[2])
}
case("equivalence_test", "one", list(bounds = 0.4), function(d) equivalent(-0.4, 0.4, d$y))
case("equivalence_test", "one", c(unpaired, list(bounds = c(-0.2, 0.9))), function(d) c(
  equivalent(-0.2, 0.9, first(d), second(d)), effect_size = shift(d) / pooled_sd(d)))
case("equivalence_test", "loads", c(paired, list(bounds = c(0.3, 1.2))), function(d) equivalent(0.3, 1.2, change(d)))

# R cuts the series of the large-sample p short.
case("kolmogorov_smirnov", "one", unpaired, function(d) plain(ks.test(first(d), second(d))), tolerance = 2e-4)
case("shapiro_wilk", "one", NULL, function(d) plain(shapiro.test(d$y)))
case("kruskal_wallis", "one", list(factor = "site"), function(d) c(
  with_df(kruskal.test(y ~ site, d)), effect_size = summary(lm(rank(y, "keep") ~ site, d))$r.squared))
case("friedman", "loads", list(factor = "load"), function(d) {
  scores <- na.omit(as.matrix(d[c("a_l", "b_l", "c_l")]))
  t <- friedman.test(scores)
  c(with_df(t), effect_size = unname(t$statistic) / (2 * nrow(scores)))
})
case("correlation", "one", list(against = "age", controlling = "site"), function(d) {
  fit <- lm(y ~ age + site, d)
  r <- cor(resid(lm(y ~ site, fit$model)), resid(lm(age ~ site, fit$model)))
  reach <- qnorm(0.975) / sqrt(fit$df.residual - 1)
  list(estimate = r, statistic = coef(summary(fit))["age", 3], p = coef(summary(fit))["age", 4], df = fit$df.residual,
       ci_low = tanh(atanh(r) - reach), ci_high = tanh(atanh(r) + reach))
})

cramer <- function(x, y) unname(sqrt(chisq.test(x, y, correct = FALSE)$statistic / length(x) / (nlevels(x) - 1)))
counted <- function(t) c(with_df(t), least_expected = min(t$expected))
for (yates in c(TRUE, FALSE))
  case("chi_square", "one", list(value = "yes", factor = "group", continuity = yates), function(d) {
    shares <- prop.test(table(d$group, d$yes)[2:1, 2:1], correct = FALSE)
    c(counted(chisq.test(d$yes, d$group, correct = yates)), interval(shares),
      estimate = -unname(diff(shares$estimate)), effect_size = cramer(d$yes, d$group))
  })
for (by in c("site", "group")) {
  case("chi_square", "one", list(value = "kind", factor = by), function(d) c(
    counted(chisq.test(d$kind, d[[by]])), effect_size = cramer(d[[by]], d$kind)))
}
case("fisher_exact", "one", list(value = "kind", factor = "group"), function(d) list(
  p = fisher.test(d$kind, d$group)$p.value, effect_size = cramer(d$group, d$kind)))
case("fisher_exact", "one", list(value = "kind", factor = "site"), function(d) list(
  p = fisher.test(d$kind, d$site, workspace = 2e7)$p.value, effect_size = cramer(d$site, d$kind)))
for (value in c("yes", "kind"))
  case("chi_square", "one", list(value = value), function(d) {
    shares <- prop.table(table(d[[value]]))
    c(counted(chisq.test(table(d[[value]]))), effect_size = ES.w1(rep(1 / length(shares), length(shares)), shares))
  })
case("beta_binomial", "one", list(value = "kind", success = "y", prior = c(2, 3), proportion = 0.3), function(d) {
  hits <- sum(d$kind == "y")
  a <- 2 + hits
  b <- 3 + nrow(d) - hits
  c(plain(binom.test(hits, nrow(d), 0.3)), estimate = a / (a + b), ci_low = qbeta(0.025, a, b),
    ci_high = qbeta(0.975, a, b), standard_error = sqrt(beta(a + 2, b) / beta(a, b) - (a / (a + b))^2),
    probability_above = 1 - pbeta(0.3, a, b), bayes_factor = dbeta(0.3, 2, 3) / dbeta(0.3, a, b),
    effect_size = ES.h(a / (a + b), 0.3))
})

# Analysis of variance. Follow-ups are corrected within each set and term.
followed <- list(correction = "holm", family = "set")
between <- function(d, ...) suppressMessages(aov_ez("participant", "y", d, between = c("group", "site"), ...))
mixed <- function(d) {
  long <- reshape(d[names(d) != "y"], cells, "y", "cell", "participant", times = cells, direction = "long")
  between(transform(long, load = substr(cell, 1, 1), hand = substr(cell, 3, 3)), within = c("load", "hand"))
}
terms <- function(fit, ...) {
  a <- anova(fit, es = "pes", ...)
  list(term = rownames(a), df = a[, 1], df2 = a[, 2], statistic = a$F, effect_size = a$pes, p = a[, 6])
}
follow_ups <- function(fit, name, at = NULL, term = name) {
  tests <- suppressMessages(pairs(emmeans(fit, name, at), reverse = TRUE, adjust = "none"))
  t <- summary(tests, infer = TRUE)
  words <- if (is.null(at)) t$contrast else paste(t$contrast, "at", at, t[[at]])
  data.frame(term, compared = as.character(words), estimate = t$estimate, standard_error = t$SE, df = t$df,
             ci_low = t$lower.CL, ci_high = t$upper.CL, statistic = t$t.ratio, p = t$p.value)
}
holm <- function(rows) transform(rows, p_adjusted = ave(p, term, FUN = function(p) p.adjust(p, "holm")))
two <- list(factors = c("group", "site"))
four <- list(factors = c("group", "site", "load", "hand"))
case("anova", "one", two, function(d) terms(between(d)))
case("anova", "all", four, function(d) terms(mixed(d)))
case("anova", "all", c(four, sphericity = "assumed"), function(d) lapply(terms(mixed(d), correction = "none"), `[`, 4:5))
case("anova", "all", four, function(d) {
  s <- summary(mixed(d))
  shown <- c("load", "load:hand")
  list(term = shown, sphericity_p = s$sphericity.tests[shown, 2], epsilon = s$pval.adjustments[shown, 1])
})
case("anova", "all", four, function(d) {
  rows <- rbind(follow_ups(mixed(d), "group"), follow_ups(mixed(d), "hand"))
  rows[c("term", "estimate", "standard_error", "ci_low", "ci_high")]
})
case("anova", "all", c(four, followed), output = "pairwise", function(d) holm(
  rbind(follow_ups(mixed(d), "site"), follow_ups(mixed(d), "load"))))
case("anova", "one", c(two, followed, pairwise = "all"), output = "pairwise", function(d) {
  fit <- between(d)
  rows <- rbind(follow_ups(fit, "site"), follow_ups(fit, "site", "group", "group:site"),
                follow_ups(fit, "group", "site", "group:site"))
  transform(holm(rows), effect_size = estimate / sigma(fit$lm))
})
case("anova", "all", list(factors = "cell"), function(d) {
  contrasts <- na.omit(as.matrix(d[cells])) %*% contr.poly(6)
  list(sphericity_p = mauchly.test(lm(contrasts ~ 1))$p.value)
})
case("anova", "one", list(factors = "site"), function(d) list(
  normality_p = normality(d$y, d$site), equal_variance_p = levene(d$y, d$site)))
welch <- list(factors = "site", equal_variance = FALSE)
case("anova", "one", welch, function(d) {
  t <- oneway.test(y ~ site, d)
  c(with_df(t), df2 = unname(t$parameter[2]))
})
case("anova", "one", welch, output = "pairwise", function(d) {
  t <- t.test(d$y[d$site == "w"], d$y[d$site == "u"])
  c(compared = "w - u", student(t, -unname(diff(t$estimate))))
})
case("bootstrap_test", "one", list(factor = "site", resamples = 199), function(d) {
  t <- oneway.test(y ~ site, d)
  list(statistic = t$statistic, df = t$parameter[1], df2 = t$parameter[2], effect_size = summary(lm(y ~ site, d))$r.squared)
})

writeLines(lines, "answers_from_r.jsonl")
