//! Gives bytes to each parser of what a registry or a TUF repository sends.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::{
    certificates::{self, Purpose},
    cosign::{certificate_log, formats, identity},
    encoding,
    keys::Key,
    notary::envelope::Envelope,
    registry, timestamp,
    trust::Trust,
    tuf,
};

/// Must return, whatever the bytes are.
pub fn parse_everything(data: &[u8]) {
    let (chain, always) = (vec![data.to_vec()], i64::MIN..=i64::MAX);
    let logs = [(Key::ed25519(vec![7; 32]), always.clone())];
    let _ = (Key::from_der(data), identity::check(data, &[], &[]));
    let _ = certificate_log::check(data, &chain, &logs);
    let _ = certificates::check_chain(data, &[], &chain, Purpose::Time, 0);
    let _ = timestamp::verify(data, b"", &[(chain, always)]);
    for media_type in ["application/jose+json", "application/cose"] {
        let _ = Envelope::read(media_type, data);
    }

    let text = String::from_utf8_lossy(data);
    let _ = (Key::from_pem(&text), registry::parameter(&text, "realm"));
    let document: Value = encoding::json(data, "").unwrap_or_default();
    let _ = (Trust::read(&document), tuf::open(data, "root", &document));
    for layer in [json!({"mediaType": formats::BUNDLE}), document] {
        for signature in formats::read(&layer, Bytes::copy_from_slice(data)).into_iter().flatten() {
            for entry in &signature.entries {
                let _ = entry.verify(&signature, &logs[0].0, &logs, 0);
            }
        }
    }
}
