"""ROC curves and the reliability diagram."""

from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from .protocols import reals_for


def plot(clean: pd.DataFrame, answered: pd.DataFrame, file: Path) -> None:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    roc, reliability = figure.subplots(1, 2)
    for (split, kind), fakes in clean[clean.kind != "real"].groupby(["split", "kind"]):
        rows = pd.concat([reals_for(clean, fakes), fakes])
        false_alarms, caught, _ = roc_curve(rows.kind != "real", rows.score)
        roc.plot(false_alarms, caught, "-" if split == "test" else "--", label=f"{split} {kind}")
    roc.set(xscale="log", xlim=(1e-3, 1), xlabel="Real called fake", ylabel="Fakes caught")
    roc.legend(loc="lower right", fontsize="small")
    observed, predicted = calibration_curve(answered.kind != "real", answered.score, n_bins=10)
    reliability.plot([0, 1], [0, 1], ":", color="grey")
    reliability.plot(predicted, observed, "o-")
    reliability.set(xlabel="Reported probability, test", ylabel="Share that is fake")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fpdf-hf"}):
        figure.savefig(file, metadata={"Date": None})
