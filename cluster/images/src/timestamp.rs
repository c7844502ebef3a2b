//! Signed timestamps, as in RFC 3161.

use policy_model::image_call::Hash;

use crate::{
    certificates::{self, Der, Purpose},
    der::{self, Element},
    encoding::is_digest_of,
    keys::Key,
    trust::Period,
};

const TST_INFO: &[u8] = &[42, 134, 72, 134, 247, 13, 1, 9, 16, 1, 4];
const MESSAGE_DIGEST: &[u8] = &[42, 134, 72, 134, 247, 13, 1, 9, 4];
const MOST_CERTIFICATES: usize = 8;

struct Token<'a> {
    time: i64,
    /// The digest of what was stamped.
    imprint: &'a [u8],
    info: &'a [u8],
    info_digest: &'a [u8],
    /// What the authority signed, which holds `info_digest`.
    attributes: Vec<u8>,
    signature: &'a [u8],
    certificates: Vec<Der>,
}

/// The time at which one of the authorities saw `stamped`.
pub fn verify(
    token: &[u8],
    stamped: &[u8],
    authorities: &[(Vec<Der>, Period)],
) -> Result<i64, String> {
    let token = Token::read(token).ok_or("the timestamp cannot be read")?;
    if !is_digest_of(token.imprint, stamped) || !is_digest_of(token.info_digest, token.info) {
        return Err("the timestamp is for another signature".into());
    }
    let hash = match token.info_digest.len() {
        48 => Hash::Sha384,
        64 => Hash::Sha512,
        _ => Hash::Sha256,
    };
    let vouches = |(chain, period): &(Vec<Der>, Period)| {
        let signed = |leaf: &Der| {
            Key::from_der(leaf)
                .is_ok_and(|key| key.signed(hash, &token.attributes, token.signature))
                && certificates::check_chain(
                    leaf,
                    &token.certificates,
                    chain,
                    Purpose::Time,
                    token.time,
                )
                .is_ok()
        };
        period.contains(&token.time) && token.certificates.iter().chain(chain).any(signed)
    };
    match authorities.iter().any(vouches) {
        true => Ok(token.time),
        false => Err("the timestamp is not from a trusted authority".into()),
    }
}

impl<'a> Token<'a> {
    /// Reads a token, or the response that holds one.
    fn read(input: &'a [u8]) -> Option<Self> {
        let outer = Element::read(input)?;
        let token = if outer.at(&[0])?.tag == der::SEQUENCE { outer.at(&[1])? } else { outer };
        let signed = token.at(&[1, 0])?;
        signed.at(&[2, 0]).filter(|kind| kind.content == TST_INFO)?;
        let info = signed.at(&[2, 1, 0])?.content;
        let fields = Element::read(info)?;
        let time = str::from_utf8(fields.at(&[4])?.content.get(..14)?).ok()?;
        let time = jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", time).ok()?;
        let signer = signed.children().last()?.at(&[0])?;
        let attributes = signer.at(&[3])?;
        let is_digest = |it: &Element| it.at(&[0]).is_some_and(|it| it.content == MESSAGE_DIGEST);
        let certificates =
            signed.children().filter(|it| it.tag == 0xa0).flat_map(Element::children);
        Some(Self {
            time: jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_second(),
            imprint: fields.at(&[2, 1])?.content,
            info,
            info_digest: attributes.children().find(is_digest)?.at(&[1, 0])?.content,
            attributes: der::encode(der::SET, attributes.content),
            signature: signer.at(&[5])?.content,
            certificates: certificates.take(MOST_CERTIFICATES).map(|it| it.whole.into()).collect(),
        })
    }
}
