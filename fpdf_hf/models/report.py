"""What the detector says about a picture. `Report.to_dict()` is the one JSON form."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

Verdict: TypeAlias = Literal["real", "fake", "uncertain", "no_face"]
Method: TypeAlias = Literal["fused", "parts", "organs"]
METHODS: tuple[Method, ...] = ("fused", "parts", "organs")

VERDICT_WORDS = {
    "real": "No sign of forgery found",
    "fake": "Likely fake",
    "uncertain": "Uncertain",
    "no_face": "No face found",
}
REASON_WORDS = {
    "not_visible": "not found or hidden, so ignored",
    "too_small": "too small to judge",
    "too_blurred": "too blurred to judge",
    "excluded": "left out by you",
    "not_in_method": "not read by this method",
    "mostly_hidden": "too little of the face can be seen",
    "mixed_evidence": "the evidence is not strong enough either way",
    "suspect_part": "a part looks forged, though the face as a whole does not",
}
SIGNATURE_WORDS = {
    "trusted": "the signature verifies, and the signer is trusted",
    "valid": "the signature verifies, but the signer's identity is unconfirmed",
    "expired": "the file is intact, but the signer's certificate has expired and is unconfirmed",
    "altered": "the file was changed after it was signed",
    "invalid": "the credentials do not verify",
    "unsigned": "the declaration is not signed",
}


@dataclass(frozen=True)
class Part:
    """One part of a face. If it did not vote, `reason` is a key of `REASON_WORDS`.

    `weight` is its share of the vote; the weights of a face add up to 1.
    """

    name: str
    box_xyxy: list[int] | None
    detection_confidence: float | None
    used: bool
    fake_probability: float | None
    reason: str | None
    weight: float


@dataclass(frozen=True)
class Face:
    """One face. An `uncertain` verdict has a `reason`, a key of `REASON_WORDS`.

    `suspect_parts` look forged by themselves; `method_probabilities` holds every method's score.
    """

    box_xyxy: list[int]
    verdict: Verdict
    fake_probability: float | None
    reason: str | None
    suspected_kind: str | None
    suspect_parts: list[str]
    method_probabilities: dict[str, float | None]
    parts: list[Part]


@dataclass(frozen=True)
class Provenance:
    """What the file declares about itself. Anyone can remove it, and forge what is unsigned.

    Attributes:
        standard: `c2pa` or `iptc`.
        signature: a key of `SIGNATURE_WORDS`.
    """

    standard: str
    declares_generated: bool
    source_types: list[str]
    generator: str | None
    signer: str | None
    signature: str


@dataclass(frozen=True)
class Report:
    """The verdict follows the most suspect face that can be judged; with an `error` it is None."""

    source: str | None
    verdict: Verdict | None = None
    fake_probability: float | None = None
    error: str | None = None
    faces: list[Face] = field(default_factory=list)
    faces_left_out: int = 0
    provenance: Provenance | None = None
    method: Method = "fused"

    @property
    def declares_generated(self) -> bool:
        return self.provenance is not None and self.provenance.declares_generated

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
