# What a step's example is made of. It runs on the study of study.py.

# The steps that give each kind of input. The first kind that a step takes is used.
inputs:
  Haemoglobin: &haemoglobin
    density: {use: optical_density}
    hb: {use: beer_lambert}
  OpticalDensity:
    density: {use: optical_density}
  Intensity: {}
  EffectTable:
    <<: *haemoglobin
    betas: {use: glm, noise: ols}
    regions: {use: region_average}
    people: {use: average}
  Curves:
    <<: *haemoglobin
    curves: {use: block_average}
    people: {use: average}

# For a step that analyses a column of any table: the table, and a value for the parameter of each role.
independent:
  from: study.cohort
  OutcomeRole: score
  ComparedFactorRole: group
  LevelsRole: [patient, control]
  CovariateRole: age
  TreatmentRole: group
  PredictorsRole: [age, group]
  FeaturesRole: [x1, x2, x3]
paired:
  from: study.repeated
  OutcomeRole: score
  ComparedFactorRole: load
  LevelsRole: [high, low]
