//! Fields of JSON that nobody vouches for yet. One that is absent or malformed reads as empty,
//! which matches no digest and verifies under no key.

use aws_lc_rs::digest::{self, SHA256, SHA384, SHA512};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use policy_model::image_call::Hash;
use serde_json::Value;

pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn bytes(value: &Value, pointer: &str) -> Vec<u8> {
    unbase64(text(value, pointer))
}

/// Protobuf's JSON has large numbers in strings, and leaves out zero.
pub fn number(value: &Value, pointer: &str) -> u64 {
    let found = value.pointer(pointer);
    found.and_then(|it| it.as_u64().or_else(|| it.as_str()?.parse().ok())).unwrap_or_default()
}

/// An annotation of a manifest or descriptor.
pub fn annotation<'a>(value: &'a Value, key: &str) -> &'a str {
    value.get("annotations").and_then(|all| all.get(key)?.as_str()).unwrap_or_default()
}

pub fn json(bytes: &[u8], what: &str) -> Result<Value, String> {
    serde_json::from_slice(bytes).map_err(|error| format!("{what} is not JSON: {error}"))
}

/// Either alphabet, with or without padding and white space.
pub fn unbase64(text: &str) -> Vec<u8> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let standard = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        byte => byte,
    });
    LENIENT.decode(standard.collect::<Vec<_>>()).unwrap_or_default()
}

pub fn base64(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn unhex(text: &str) -> Vec<u8> {
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    text.as_bytes().chunks(2).map(byte).collect::<Option<_>>().unwrap_or_default()
}

/// The content of each PEM block. Line breaks do not matter, since YAML often folds them.
pub fn pem_blocks(text: &str) -> Vec<Vec<u8>> {
    let content = |block: &str| Some(unbase64(block.split("-----").nth(1)?));
    text.split("-----BEGIN ").skip(1).filter_map(content).collect()
}

pub fn hash(hash: Hash, data: &[u8]) -> Vec<u8> {
    let algorithm = match hash {
        Hash::Sha256 => &SHA256,
        Hash::Sha384 => &SHA384,
        Hash::Sha512 => &SHA512,
    };
    digest::digest(algorithm, data).as_ref().to_vec()
}

pub fn sha256(data: &[u8]) -> Vec<u8> {
    hash(Hash::Sha256, data)
}

/// Whether `digest` is that of the data, under the hash that its length tells.
pub fn is_digest_of(digest: &[u8], data: &[u8]) -> bool {
    let kind = match digest.len() {
        48 => Hash::Sha384,
        64 => Hash::Sha512,
        _ => Hash::Sha256,
    };
    hash(kind, data) == digest
}

/// Seconds since 1970, of a time in RFC 3339.
pub fn seconds(text: &str) -> Option<i64> {
    text.parse().ok().map(jiff::Timestamp::as_second)
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
