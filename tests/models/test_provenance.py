import datetime
import io
import socket

import c2pa
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import encoded, head

from fpdf_hf.models.analysis import open_picture

GENERATED = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"


def certificate(name, key, issuer_name, issuer_key):
    def subject(common_name):
        return x509.Name.from_rfc4514_string(f"CN={common_name},O=Test Signer")

    now, is_root = datetime.datetime.now(datetime.UTC), key is issuer_key
    builder = x509.CertificateBuilder(
        subject(issuer_name), subject(name), key.public_key(), x509.random_serial_number(),
        now - datetime.timedelta(1), now + datetime.timedelta(1),
    )  # fmt: skip
    for extension in (
        x509.BasicConstraints(is_root, None),
        x509.KeyUsage(True, False, False, False, False, is_root, False, False, False),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@pytest.fixture(scope="module")
def signed():
    root, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    chain = certificate("leaf", key, "root", root) + certificate("root", root, "root", root)
    signer = c2pa.Signer.from_callback(
        lambda data: key.sign(data, ec.ECDSA(hashes.SHA256())),
        c2pa.C2paSigningAlg.ES256,
        chain.decode(),
    )
    actions = [{"action": "c2pa.created", "digitalSourceType": GENERATED}]
    manifest = {
        "claim_generator_info": [{"name": "Test Generator"}],
        "assertions": [{"label": "c2pa.actions", "data": {"actions": actions}}],
    }
    output = io.BytesIO()
    c2pa.Builder(manifest).sign(signer, "image/jpeg", io.BytesIO(encoded(head(), "JPEG")), output)
    return output.getvalue()


def provenance(content):
    return open_picture(content).evidence.provenance


def test_content_credentials(signed):
    found = provenance(signed)
    assert (found.standard, found.declares_generated, found.signature) == ("c2pa", True, "valid")
    assert (found.generator, found.signer) == ("Test Generator", "Test Signer")


def test_a_change_after_signing_shows(signed):
    assert provenance(signed[:-40] + bytes([signed[-40] ^ 1]) + signed[-39:]).signature == "altered"


@pytest.mark.parametrize(
    ("xmp", "generated"),
    [
        (f'<rdf:Description Iptc4xmpExt:DigitalSourceType="{GENERATED}"/>', True),
        (f"<Iptc4xmpExt:DigitalSourceType>{GENERATED}</Iptc4xmpExt:DigitalSourceType>", True),
        (f"<Iptc4xmpExt:DigitalSourceType rdf:resource='{GENERATED}'/>", True),
        ('<x Iptc4xmpExt:DigitalSourceType="TrainedAlgorithmicMedia"/>', True),
        ('<x Iptc4xmpExt:DigitalSourceType="digitalCapture"/>', False),
    ],
)
@pytest.mark.parametrize("format", ["JPEG", "WEBP"])
def test_iptc_source_types(xmp, generated, format):
    found = provenance(encoded(head(), format, xmp=xmp.encode()))
    assert (found.standard, found.declares_generated, found.signature) == (
        "iptc",
        generated,
        "unsigned",
    )


def test_a_caption_is_no_declaration():
    assert (
        provenance(encoded(head(), "JPEG", xmp=b"<dc:title>trainedAlgorithmicMedia</dc:title>"))
        is None
    )


def test_a_remote_manifest_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        xmp = (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF '
            'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="" '
            'xmlns:dcterms="http://purl.org/dc/terms/" '
            f'dcterms:provenance="http://127.0.0.1:{listener.getsockname()[1]}/m.c2pa"/>'
            "</rdf:RDF></x:xmpmeta>"
        )
        assert provenance(encoded(head(), "JPEG", xmp=xmp.encode())) is None
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
