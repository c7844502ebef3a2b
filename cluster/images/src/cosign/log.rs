//! The entry in Rekor's transparency log that a signature brings along. The log is never called.

use policy_model::image_call::Hash;
use serde_json::{Value, json};

use super::formats::Signature;
use crate::{
    encoding::{self, bytes, is_digest_of, items, number, sha256, text, unbase64, unhex},
    keys::Key,
    trust::Period,
};

#[derive(Clone)]
pub struct Entry {
    /// In base64, as the promise covers it.
    body: String,
    time: u64,
    index: u64,
    log: String,
    /// The log's signature over all of the above.
    promise: Vec<u8>,
    proof: Option<Value>,
}

impl Entry {
    pub fn classic(entry: &Value) -> Self {
        Self {
            body: text(entry, "/Payload/body").into(),
            time: number(entry, "/Payload/integratedTime"),
            index: number(entry, "/Payload/logIndex"),
            log: text(entry, "/Payload/logID").into(),
            promise: bytes(entry, "/SignedEntryTimestamp"),
            proof: None,
        }
    }

    pub fn bundled(entry: &Value) -> Self {
        Self {
            body: text(entry, "/canonicalizedBody").into(),
            time: number(entry, "/integratedTime"),
            index: number(entry, "/logIndex"),
            log: encoding::hex(&bytes(entry, "/logId/keyId")),
            promise: bytes(entry, "/inclusionPromise/signedEntryTimestamp"),
            proof: entry.get("inclusionProof").cloned(),
        }
    }

    /// Returns the time of the entry if the log signed that too, which Rekor 2 does not.
    pub fn verify(
        &self,
        signature: &Signature,
        key: &Key,
        logs: &[(Key, Period)],
        known_time: i64,
    ) -> Result<Option<i64>, String> {
        let body = unbase64(&self.body);
        if !records(&encoding::json(&body, "a log entry")?, signature, key) {
            return Err("the transparency log entry is for another signature".into());
        }
        let time = (!self.promise.is_empty()).then_some(self.time.cast_signed());
        let promised = json!({"body": self.body, "integratedTime": self.time, "logID": self.log, "logIndex": self.index}).to_string();
        let vouches = |(log, period): &(Key, Period)| {
            period.contains(&time.unwrap_or(known_time))
                && time.is_none_or(|_| log.signed(Hash::Sha256, promised.as_bytes(), &self.promise))
                && self.proof.as_ref().map_or(time.is_some(), |proof| proves(proof, &body, log))
        };
        match logs.iter().any(vouches) {
            true => Ok(time),
            false => Err("the transparency log entry is not from a trusted log".into()),
        }
    }
}

/// Whether an entry of any of Rekor's kinds is about this signature.
fn records(body: &Value, signature: &Signature, key: &Key) -> bool {
    let spec = body.get("spec").unwrap_or(&Value::Null);
    let is_key = |der: &[u8]| Key::from_der(der).as_ref() == Ok(key);
    let names_key = |holder, pointer| {
        encoding::pem_blocks(&String::from_utf8_lossy(&bytes(holder, pointer)))
            .iter()
            .any(|der| is_key(der))
    };
    let hashes = |pointer, data: &[u8]| is_digest_of(&unhex(text(spec, pointer)), data);
    let is_ours = |holder, pointer| bytes(holder, pointer) == signature.bytes;
    let is_ours_in_rekor_2 = |it| {
        let verifiers = ["/verifier/x509Certificate/rawBytes", "/verifier/publicKey/rawBytes"];
        is_ours(it, "/content") && verifiers.iter().any(|pointer| is_key(&bytes(it, pointer)))
    };
    let Signature { message, payload, .. } = signature;
    match (text(body, "/kind"), text(body, "/apiVersion")) {
        ("hashedrekord" | "rekord", "0.0.1") => {
            hashes("/data/hash/value", message)
                && is_ours(spec, "/signature/content")
                && names_key(spec, "/signature/publicKey/content")
        }
        ("dsse", "0.0.1") => {
            hashes("/payloadHash/value", payload)
                && items(spec, "/signatures")
                    .iter()
                    .any(|it| is_ours(it, "/signature") && names_key(it, "/verifier"))
        }
        ("intoto", "0.0.1") => {
            signature
                .envelope
                .as_ref()
                .is_some_and(|envelope| hashes("/content/hash/value", envelope))
                && names_key(spec, "/publicKey")
        }
        ("intoto", "0.0.2") => {
            // This kind encodes its signatures twice.
            let signed =
                |it| unbase64(&String::from_utf8_lossy(&bytes(it, "/sig"))) == signature.bytes;
            hashes("/content/payloadHash/value", payload)
                && items(spec, "/content/envelope/signatures")
                    .iter()
                    .any(|it| signed(it) && names_key(it, "/publicKey"))
        }
        ("hashedrekord", "0.0.2") => {
            is_digest_of(&bytes(spec, "/hashedRekordV002/data/digest"), message)
                && spec.pointer("/hashedRekordV002/signature").is_some_and(is_ours_in_rekor_2)
        }
        ("dsse", "0.0.2") => {
            is_digest_of(&bytes(spec, "/dsseV002/payloadHash/digest"), payload)
                && items(spec, "/dsseV002/signatures").iter().any(is_ours_in_rekor_2)
        }
        _ => false,
    }
}

/// Whether the body is a leaf of the tree in a checkpoint that the log signed.
fn proves(proof: &Value, body: &[u8], log: &Key) -> bool {
    let Some((note, signatures)) = text(proof, "/checkpoint/envelope").split_once("\n\n") else {
        return false;
    };
    let mut lines = note.lines().skip(1);
    let (Some(Ok(size)), Some(root)) = (lines.next().map(str::parse), lines.next()) else {
        return false;
    };
    let path: Vec<_> = items(proof, "/hashes").iter().map(|hash| bytes(hash, "")).collect();
    // Each line ends in four bytes that hint at the key, and then the signature.
    let signed = |line: &str| {
        let hinted = unbase64(line.rsplit(' ').next().unwrap_or_default());
        log.signed(
            Hash::Sha256,
            format!("{note}\n").as_bytes(),
            hinted.get(4..).unwrap_or_default(),
        )
    };
    root_of(body, number(proof, "/logIndex"), size, &path) == Some(unbase64(root))
        && signatures.lines().take(32).any(signed)
}

/// The root that an audit path leads to, as in RFC 9162.
fn root_of(leaf: &[u8], mut index: u64, size: u64, path: &[Vec<u8>]) -> Option<Vec<u8>> {
    let mut last = size.checked_sub(1).filter(|last| index <= *last)?;
    let (mut hash, mut path) = (sha256(&[&[0], leaf].concat()), path.iter());
    while last > 0 {
        // The last node of a level may have no sibling, and then moves up as it is.
        if index % 2 == 1 || index < last {
            let sibling = path.next().filter(|it| it.len() == hash.len())?;
            let (left, right) = if index % 2 == 1 { (sibling, &hash) } else { (&hash, sibling) };
            hash = sha256(&[&[1][..], left, right].concat());
        }
        (index, last) = (index / 2, last / 2);
    }
    path.next().is_none().then_some(hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_audit_path_leads_to_the_root_only_from_its_own_place() {
        let leaf = |byte| sha256(&[0, byte]);
        let node = |left: &[u8], right: &[u8]| sha256(&[&[1], left, right].concat());
        let pair = node(&leaf(0), &leaf(1));
        let root = Some(node(&pair, &leaf(2)));
        assert_eq!(root_of(&[0], 0, 3, &[leaf(1), leaf(2)]), root);
        assert_eq!(root_of(&[1], 1, 3, &[leaf(0), leaf(2)]), root);
        let path = [pair];
        assert_eq!(root_of(&[2], 2, 3, &path), root);
        for (byte, index, size) in [(9, 2, 3), (2, 0, 3), (2, 3, 3), (2, 2, 4), (2, 0, 0)] {
            assert_ne!(root_of(&[byte], index, size, &path), root);
        }
    }
}
