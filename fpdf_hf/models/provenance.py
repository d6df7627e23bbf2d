"""What a file declares about its origin: Content Credentials (C2PA) and the IPTC source type."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from .report import Provenance

_OFFLINE = {"verify": {"remote_manifest_fetch": False, "ocsp_fetch": False}}
_GENERATED = {
    "trainedalgorithmicmedia",
    "compositewithtrainedalgorithmicmedia",
    "compositesynthetic",
}
# XMP gives the property as an attribute, an element or a resource; its value may be a URI.
_XMP_SOURCE_TYPE = re.compile(
    rb"""DigitalSourceType(?:\s+rdf:resource)?\s*(?:=\s*["']|>)\s*(?:[^"'<>\s]{0,99}/)?(\w{1,60})"""
)
_LONGEST_TEXT = 200


def read_provenance(content: bytes, xmp: bytes) -> Provenance | None:
    """Read a picture file's declarations, without the network. None means nothing."""
    unsigned = sorted({match.decode() for match in _XMP_SOURCE_TYPE.findall(xmp)})
    declared = Provenance("iptc", _generated(unsigned), unsigned, None, None, "unsigned")
    signed = _content_credentials(content) if content else None
    # A signature must not seem to vouch for a declaration that lies outside it.
    if unsigned and (not signed or declared.declares_generated > signed.declares_generated):
        return declared
    return signed


def _content_credentials(content: bytes) -> Provenance | None:
    try:
        import c2pa
    except ImportError:
        warnings.warn("Install c2pa-python to read Content Credentials.", stacklevel=1)
        return None
    try:
        with (
            c2pa.Context.from_dict(_OFFLINE) as context,
            c2pa.Reader(None, io.BytesIO(content), context=context) as reader,
        ):
            store = json.loads(reader.json())
    except c2pa.C2paError:
        return None  # No manifest, one that is kept elsewhere, or one that cannot be parsed.
    manifests = store.get("manifests", {})
    if not (active := manifests.get(store.get("active_manifest"))):
        return None
    # Earlier manifests count too: an edit of a generated picture is still generated.
    types = sorted({uri.rpartition("/")[2] for uri in _texts(manifests, "digitalSourceType")})
    generator = next(_texts(active.get("claim_generator_info"), "name"), None)
    return Provenance(
        standard="c2pa",
        declares_generated=_generated(types),
        source_types=types,
        generator=generator or next(_texts(active, "claim_generator"), None),
        signer=next(_texts(active.get("signature_info"), "issuer"), None),
        signature=_signature(store),
    )


def _signature(store: dict[str, Any]) -> str:
    if (state := store.get("validation_state")) in ("Trusted", "Valid"):
        return str(state).lower()
    codes = set(_texts(store.get("validation_status"), "code")) - {"signingCredential.untrusted"}
    if any(code.endswith("mismatch") for code in codes):
        return "altered"
    return "expired" if codes == {"signingCredential.expired"} else "invalid"


def _generated(source_types: list[str]) -> bool:
    return any(name.lower() in _GENERATED for name in source_types)


def _texts(tree: Any, key: str) -> Iterator[str]:
    """Every text stored under `key`, at any depth."""
    if isinstance(tree, dict):
        if isinstance(tree.get(key), str):
            yield tree[key][:_LONGEST_TEXT]
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _texts(branch, key)
