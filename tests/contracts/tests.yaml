analysis: tests
steps:
  z:        {use: z_test, from: study.cohort, value: score, sigma: 1}
  welch:    {use: two_sample_t, from: study.cohort, value: score, factor: group, levels: [patient, control], by: site}
  paired:   {use: paired_t, from: study.repeated, value: score, factor: load, levels: [high, low]}
  alike:    {use: equivalence_test, from: study.cohort, value: x1, bounds: 3}
  signed:   {use: wilcoxon, from: study.repeated, value: score, factor: load, levels: [high, low]}
  ranks:    {use: mann_whitney, from: study.cohort, value: score, factor: group, levels: [patient, control]}
  sites:    {use: kruskal_wallis, from: study.cohort, value: score, factor: site}
  loads:    {use: friedman, from: study.repeated, value: score, factor: load}
  mixed:    {use: anova, from: study.repeated, value: score, factors: [group, load], pairwise: all}
  shapes:   {use: kolmogorov_smirnov, from: study.cohort, value: score, factor: group, levels: [patient, control]}
  normal:   {use: shapiro_wilk, from: study.cohort, value: score}
  ageing:   {use: correlation, from: study.cohort, value: score, against: age, controlling: [x1, site]}
  counts:   {use: chi_square, from: study.cohort, value: responder, factor: group}
  fisher:   {use: fisher_exact, from: study.cohort, value: responder, factor: site}
  changed:  {use: mcnemar, from: study.repeated, value: group, factor: load, levels: [high, low]}
  share:    {use: beta_binomial, from: study.cohort, value: responder}
  bayes:    {use: bayes_t, from: study.cohort, value: score}
  flipped:  {use: permutation_test, from: study.repeated, value: score, by: load, correction: max_t, permutations: 999}
  retest:   {use: reliability, from: study.repeated, value: score, factor: load}
  adjusted: {use: anova, from: study.cohort, value: score, factors: [group], covariates: [age, site], equal_variance: false}
  shuffled: {use: permutation_test, from: study.cohort, value: score, factor: group, levels: [patient, control], permutations: 999}
  redrawn:  {use: bootstrap_test, from: study.cohort, value: score, factor: site, resamples: 999}
  chosen:   {use: compare, from: study.cohort, value: x1, factor: group, by: site}
  planned:  {use: power, from: study.cohort, test: paired_t, effect_size: 0.5, power: 0.8}
