# A simulated randomised trial. Training raises the left response by 0.5 µM and not the right one, and each person's
# score rises with their own left response.
#
#   python simulate.py
#   kr run hypotheses --study study.yaml
#   kr report
study: pre-post-trial
title: A simulated trial of working-memory training
goal: Find whether training changes the prefrontal response, and whether that goes with better scores.
recordings: "data/{participant}_{session}.snirf"
participants: data/participants.tsv
covariates: data/scores.tsv
factors:
  arm: {varies: between, role: manipulated, levels: [control, training], randomised: yes}
  session: {varies: within, role: observed, levels: [pre, post], baseline: pre}
regions:
  left: {channels: [S1_D1]}
  right: {channels: [S2_D2]}
contrasts:
  change: {session: {post: 1, pre: -1}}
hypotheses:
  training:
    claim: Training raises the left response more than the control activity does.
    where: {region: left, contrast: change, chromophore: hbo}
    factor: arm
    levels: [training, control]
    expect: positive
  spread:
    claim: Training changes the right response too.
    where: {region: right, term: "arm:session", chromophore: hbo}
    expect: different
  gains:
    claim: Those whose left response rises more also gain more points.
    where: {region: left, contrast: change, chromophore: hbo}
    against: score
    expect: positive
