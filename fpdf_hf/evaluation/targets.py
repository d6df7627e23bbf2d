"""The product's targets, set beside what was measured."""

from typing import Any

from .metrics import Figure


def targets(results: dict[str, Any]) -> list[dict[str, Any]]:
    """A row per target; a figure that the data at hand cannot give is left out."""

    def at(*keys: str) -> Figure:
        node: Any = results
        for key in keys:
            node = (node or {}).get(key)
        return node

    at_least = [(f"mAP50, {name}", row["mean"], 0.97) for name, row in results["boxes"].items()]
    at_least += [
        (name, at("finding", name), goal)
        for name, goal in (
            ("A face found in portraits", 0.98),
            ("A face found in DFDC crops", 0.98),
            ("A face found in masked portraits", 0.9),
        )
    ]
    for kind in ("gan", "diffusion"):
        at_least += [
            (f"AUC, test {kind}, part ensemble", at("methods", "parts", f"test {kind}"), 0.98),
            (f"AUC, test {kind}", at("auc", "clean", f"test {kind}"), 0.995),
            (f"AUC, test {kind}, web", at("auc", "web", f"test {kind}"), 0.99),
            (f"AUC, unseen {kind}", at("auc", "clean", f"unseen {kind}"), 0.985),
            (f"AUC, unseen {kind}, web", at("auc", "web", f"unseen {kind}"), 0.985),
        ]
    at_least += [
        ("AUC, test swap", at("auc", "clean", "test swap"), 0.99),
        ("AUC, test edit", at("auc", "clean", "test edit"), 0.95),
        ("AUC, DFDC frames", at("auc", "clean", "unseen swap"), 0.76),
        ("F1, FFHQ against StyleGAN2", at("paper_setting"), 0.998),
        ("AUC kept, eyes covered", at("occlusions", "large_eye_cover", "AUC kept"), 0.99),
        (
            "AUC kept, nose and mouth covered",
            at("occlusions", "large_nose_mouth_cover", "AUC kept"),
            0.99,
        ),
    ]
    groups = [row["fake"] for row in results["fairness"].values()]
    at_most = [
        (name, at("finding", name), goal)
        for name, goal in (
            ("A face found where there is none", 0.03),
            ("The mouth votes under a real mask", 0.05),
            ("An eye votes behind real sunglasses", 0.05),
        )
    ]
    at_most += [
        ("Real called fake, unseen", at("verdicts", "unseen real", "fake"), 0.02),
        (
            "Real called fake, worst fairness group",
            max(groups, key=lambda g: g["value"], default=None),
            0.04,
        ),
        ("Real called fake, masks", at("verdicts", "real, with mask", "fake"), 0.03),
        ("Real called fake, sunglasses", at("verdicts", "real, with sunglasses", "fake"), 0.03),
        ("Generated called real, unseen", at("verdicts", "unseen generated", "real"), 0.05),
        ("Uncertain, unseen without DFDC", at("uncertain_unseen"), 0.15),
        ("Expected calibration error, test", at("calibration_error"), 0.03),
    ]
    return [
        {
            "name": name,
            "figure": got,
            "goal": f"{words} {goal}",
            "met": sign * got["value"] >= sign * goal,
        }
        for rows, words, sign in ((at_least, "at least", 1), (at_most, "at most", -1))
        for name, got, goal in rows
        if got
    ]
