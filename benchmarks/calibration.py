"""The GLM on real noise, with invented trials: calibration.py [--development] [PART…]

The parts are nulls, recovery, detection, least_squares, t_values, scalp, motion and options; by default, all. It reads
../shared, reports on the held-out recordings, and needs MNE-NIRS.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import call, output
from tests.validity import first_level as scenarios
from tests.validity.first_level import NULLS, glm, hbo
from tests.validity.noise import DEVELOPMENT, HELD_OUT, recordings, with_response

NAMES = DEVELOPMENT if "--development" in sys.argv else HELD_OUT
NOISE = recordings(NAMES)
BANDS = {"response": glm(), "full": glm(band="full")}
DESIGNS = ("blocks", "events")


def report(scenario, method, figure):
    print(f"{scenario:44} {method:28} {figure}", flush=True)


def false_positives(table):
    p = table.p.dropna()
    return f"{(p < 0.05).mean():.1%} at 5%, {(p < 0.01).mean():.1%} at 1%, of {len(p)}; {len(table) - len(p)} have no p"


def nulls():
    further = {
        "a 60 s recording": {"design": (10, (10, 20)), "duration_s": 60},
        "one block of 120 s": {"design": (120, (300, 300)), "duration_s": 300},
        "filtered to 0.01-0.2 Hz": {"design": "blocks", "high_hz": 0.2},
    }
    for name, how in (NULLS | further).items():
        noise = [recording for recording in NOISE if recording.duration_s > how.get("duration_s", 0)]
        report(name, "response", false_positives(scenarios.null_table(glm(), noise, 50, **how)))
    for design in ("every 10 s", "20/20 s"):
        for folder in ("noise", "tapping"):
            noise = recordings([name for name in NAMES if name.startswith(folder)])
            table = scenarios.null_table(glm(), noise, 100, design)
            report(f"{design}, not stretched, data/{folder}", "response", false_positives(table))


def recovery():
    cases = [{"high_hz": 0.5}, {"high_hz": 0.2}, {"high_hz": 0.1}, {"latency_s": 2}]
    for case in cases:
        for design in DESIGNS:
            for band, rounds in (("response", 5), ("full", 1)):
                shares = scenarios.shares_recovered(BANDS[band], NOISE, rounds, design, **case)
                report(f"recovered: {design}, {case}", band, f"{shares.mean():.2f} of {len(shares)}")


def mne_nirs(noise_model, drift_model, rate_hz=None):
    """Its GLM with the short channels' means as regressors. Its tutorial resamples to 0.6 Hz first."""
    import mne
    from mne_nirs.experimental_design import make_first_level_design_matrix
    from mne_nirs.statistics import run_glm

    mne.set_log_level("ERROR")

    def fit(recording):
        raw, short = recording.to_mne(), recording.is_short(15)
        raw = raw.resample(rate_hz) if rate_hz else raw
        design = make_first_level_design_matrix(
            raw, stim_dur=recording.events[0].duration_s, hrf_model="spm", drift_model=drift_model, high_pass=0.01
        )
        names = np.array(recording.names)
        for chromophore in ("hbo", "hbr") if short.any() else ():
            design[chromophore] = 1e6 * raw.get_data([f"{name} {chromophore}" for name in names[short]]).mean(axis=0)
        fitted = run_glm(raw.pick([f"{name} hbo" for name in names[~short]]), design, noise_model=noise_model)
        statistics = [np.ravel(result.t(0))[0] for result in fitted.data.values()]
        return pd.DataFrame({"chromophore": "hbo", "statistic": statistics})

    return fit


def report_areas(fits, rounds, latency_sd_s=1.5):
    for design in DESIGNS:
        for method, fit in fits.items():
            area, count = scenarios.roc_area(fit, NOISE, rounds, design, latency_sd_s)
            report(f"ROC area: {design}, latency SD {latency_sd_s} s", method, f"{area:.3f} of {count}")


def detection():
    """On a few draws, as the full band and MNE-NIRS's autoregressive models are slow."""
    peers = {
        "MNE-NIRS ols": mne_nirs("ols", "cosine"),
        "MNE-NIRS ar1": mne_nirs("ar1", "cosine"),
        "MNE-NIRS auto": mne_nirs("auto", None),
        "MNE-NIRS ar1 at 0.6 Hz": mne_nirs("ar1", "cosine", 0.6),
        "MNE-NIRS auto at 0.6 Hz": mne_nirs("auto", None, 0.6),
    }
    report_areas(BANDS | peers, 2)
    report_areas(BANDS, 2, latency_sd_s=0)


def least_squares():
    """MNE-NIRS's OLS comes close, so it takes more draws to tell them apart."""
    report_areas({"response": glm(), "MNE-NIRS ols": mne_nirs("ols", "cosine")}, 20)


def t_values():
    responding = [with_response(recording, scenarios.PEAK_UM) for recording, _ in scenarios.draws(NOISE, 2, "blocks")]
    peers = {
        f"MNE-NIRS {model}": mne_nirs(model, drift)
        for model, drift in (("ols", "cosine"), ("ar1", "cosine"), ("auto", None))
    }
    for method, fit in (BANDS | peers).items():
        statistics = np.concatenate([hbo(fit(recording), "statistic") for recording in responding])
        report("median t: blocks", method, f"{np.median(statistics):.1f} of {len(statistics)}")


def scalp():
    noise = recordings(NAMES, short_channels=True)
    for design in DESIGNS:
        for band, fit in BANDS.items():
            share, count = scenarios.real_scalp_left({"band": band}, noise, 20, design)
            report(f"real scalp signal left: {design}", band, f"{share:.1%} of {count}")
            shares = scenarios.scalp_left(fit, noise, 3, design)
            figure = f"{shares.mean():.1%}, or {np.abs(shares).mean():.1%} without its sign, of {len(shares)} draws"
            report(f"added scalp signal left: {design}", band, figure)


def motion():
    for design in DESIGNS:
        for band, fit in BANDS.items():
            estimates = hbo(scenarios.null_table(fit, NOISE, 5, design, motion=True))
            report(f"SD under heavy motion: {design}", band, f"{estimates.std():.3f} µM of {len(estimates)}")
            estimates = hbo(scenarios.null_table(fit, NOISE, 2, design))
            report(f"SD without it: {design}", band, f"{estimates.std():.3f} µM of {len(estimates)}")


def options():
    def after(step, **given):
        return lambda recording: output("glm", output(step, recording, **given))

    def modulated(recording):
        random = np.random.default_rng(round(1000 * recording.events[0].onset_s))
        events = tuple(replace(event, amplitude=random.normal()) for event in recording.events)
        return call("glm", replace(recording, events=events), modulators="amplitude").outputs["modulation"]

    fits = {
        "noise: ar": glm(noise="ar"),
        "gamma": glm(hrf="gamma"),
        "derivatives": glm(derivatives="time_and_width"),
        "gaussian": glm(hrf="gaussian"),
        "fir": glm(hrf="fir"),
        "polynomial drift": glm(drift="polynomial"),
        "cosine drift": glm(drift="cosine"),
        "a modulator": modulated,
        "after resample to 2 Hz": after("resample", rate_hz=2),
        **{f"after {step}": after(step) for step in ("wavelet", "spline", "tddr", "high_pass", "band_pass")},
    }
    for name, fit in fits.items():
        report("blocks", name, false_positives(scenarios.null_table(fit, NOISE, 10, "blocks")))
    table = scenarios.null_table(glm(short_channels="pca"), recordings(NAMES, short_channels=True), 50, "blocks")
    report("blocks", "short-channel pca", false_positives(table))


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {
        part.__name__: part for part in (nulls, recovery, detection, least_squares, t_values, scalp, motion, options)
    }
    for name in [argument for argument in sys.argv[1:] if argument != "--development"] or parts:
        parts[name]()
