from tests.hypotheses.trial import run_steps, three_groups, write_study


def test_a_logistic_models_effects_are_drawn_as_log_odds(project):
    table = three_groups(["low", "mid", "high"], means=(0, 0.3, 0.6))
    write_study(table.assign(improved=(table.score > 0.3).astype(int)), {})
    run = run_steps(project, {"model": {"use": "logistic_regression", "value": "improved", "predictors": ["dose"]}})
    assert "Change in the log odds of improved" in run.figure("model.effects").save("effects.svg").read_text("utf-8")
