//! Reads Notary's two envelopes, JWS and COSE, into one shape.

use minicbor::{Decoder, Encoder, data::Type};
use serde_json::Value;

use super::{EXPIRY, SCHEME};
use crate::{
    certificates::Der,
    encoding::{bytes, items, seconds, text},
};

const TIMESTAMP: &str = "io.cncf.notary.timestampSignature";
const MOST_CERTIFICATES: usize = 8;

/// A signature that has not been checked.
#[derive(Default)]
pub struct Envelope {
    pub signature: Vec<u8>,
    /// What was signed: the payload and the fields up to `expiry`.
    pub message: Vec<u8>,
    pub payload: Vec<u8>,
    /// As JWS names it.
    pub algorithm: String,
    pub content_type: String,
    pub scheme: String,
    /// The headers that a verifier must understand.
    pub critical: Vec<String>,
    pub expiry: Option<i64>,
    pub certificates: Vec<Der>,
    pub timestamp: Vec<u8>,
}

impl Envelope {
    pub fn read(media_type: &str, content: &[u8]) -> Option<Self> {
        let envelope = match media_type {
            "application/jose+json" => Self::jws(&serde_json::from_slice(content).ok()?),
            "application/cose" => Self::cose(content),
            _ => None,
        };
        envelope.filter(|it| it.certificates.len() <= MOST_CERTIFICATES)
    }

    fn jws(jws: &Value) -> Option<Self> {
        let protected: Value = serde_json::from_slice(&bytes(jws, "/protected")).ok()?;
        Some(Self {
            signature: bytes(jws, "/signature"),
            message: format!("{}.{}", text(jws, "/protected"), text(jws, "/payload")).into(),
            payload: bytes(jws, "/payload"),
            algorithm: text(&protected, "/alg").into(),
            content_type: text(&protected, "/cty").into(),
            scheme: text(&protected, &format!("/{SCHEME}")).into(),
            critical: items(&protected, "/crit").iter().map(|it| text(it, "").into()).collect(),
            expiry: match protected.get(EXPIRY) {
                Some(time) => Some(seconds(time.as_str()?)?),
                None => None,
            },
            certificates: items(jws, "/header/x5c").iter().map(|it| bytes(it, "")).collect(),
            timestamp: bytes(jws, &format!("/header/{TIMESTAMP}")),
        })
    }

    /// A COSE_Sign1 of RFC 9052.
    fn cose(content: &[u8]) -> Option<Self> {
        let (mut envelope, mut cbor) = (Self::default(), Decoder::new(content));
        (cbor.tag().ok()?.as_u64() == 18 && cbor.array().ok()? == Some(4)).then_some(())?;
        let protected = cbor.bytes().ok()?;
        envelope.headers(&mut Decoder::new(protected), true)?;
        envelope.headers(&mut cbor, false)?;
        envelope.payload = cbor.bytes().ok()?.into();
        envelope.signature = cbor.bytes().ok()?.into();
        let mut message = Encoder::new(&mut envelope.message);
        message.array(4).ok()?.str("Signature1").ok()?;
        for part in [protected, &[], &envelope.payload] {
            message.bytes(part).ok()?;
        }
        Some(envelope)
    }

    fn headers(&mut self, cbor: &mut Decoder<'_>, protected: bool) -> Option<()> {
        for _ in 0..cbor.map().ok()?? {
            match (label(cbor)?.as_str(), protected) {
                ("1", true) => self.algorithm = algorithm(cbor.i64().ok()?)?.into(),
                ("2", true) => {
                    self.critical =
                        (0..cbor.array().ok()??).map(|_| label(cbor)).collect::<Option<_>>()?
                }
                ("3", true) => self.content_type = cbor.str().ok()?.into(),
                (SCHEME, true) => self.scheme = cbor.str().ok()?.into(),
                (EXPIRY, true) => self.expiry = Some(cbor.tag().and_then(|_| cbor.i64()).ok()?),
                (TIMESTAMP, false) => self.timestamp = cbor.bytes().ok()?.into(),
                ("33", _) => {
                    let count = if cbor.datatype().ok()? == Type::Array {
                        cbor.array().ok()??
                    } else {
                        1
                    };
                    self.certificates = (0..count)
                        .map(|_| cbor.bytes().ok().map(Into::into))
                        .collect::<Option<_>>()?;
                }
                _ => cbor.skip().ok()?,
            }
        }
        Some(())
    }
}

/// A header's name, which is a text or a number.
fn label(cbor: &mut Decoder<'_>) -> Option<String> {
    match cbor.datatype().ok()? {
        Type::String => cbor.str().ok().map(Into::into),
        _ => cbor.i64().ok().map(|number| number.to_string()),
    }
}

fn algorithm(number: i64) -> Option<&'static str> {
    let known = [
        (-7, "ES256"),
        (-35, "ES384"),
        (-36, "ES512"),
        (-37, "PS256"),
        (-38, "PS384"),
        (-39, "PS512"),
    ];
    known.into_iter().find_map(|(known, name)| (known == number).then_some(name))
}
