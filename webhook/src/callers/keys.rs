//! The tokens in the webhooks' paths, and the Secret that they follow from.

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::Value;

const PREFIX: &str = "/caller/";
/// The start of the Secret's keys that hold a token for copied configurations.
const FIXED: &str = "token.";
const SHORTEST_FIXED: usize = 32;

/// The epoch in which paths have no token.
pub const UNSIGNED: u64 = 0;

/// What the Secret holds.
#[derive(Clone)]
pub struct Keys {
    secret: Vec<u8>,
    key: hmac::Key,
    /// That of the tokens to hand out.
    pub epoch: u64,
    /// Tokens of an earlier epoch are void.
    pub oldest: u64,
    /// The epoch of the guests' tokens. It goes on while home's paths have none.
    pub round: u64,
    fixed: Vec<Vec<u8>>,
}

/// A path's token, if it has one, and the rest.
pub fn split(path: &str) -> (Option<&str>, &str) {
    let parts = path.strip_prefix(PREFIX).and_then(|rest| rest.split_at_checked(rest.find('/')?));
    parts.map_or((None, path), |(token, rest)| (Some(token), rest))
}

/// The epoch of a token that Kanon handed out, or of a path without one.
fn epoch_of(token: Option<&str>) -> Option<u64> {
    token.map_or(Some(UNSIGNED), |token| token.split_once('-')?.0.parse().ok())
}

/// Where a webhook holds its path, with what comes before it there and the path itself.
fn address(webhook: &Value) -> Option<(&'static str, &str, &str)> {
    const PATH: &str = "/clientConfig/service/path";
    const URL: &str = "/clientConfig/url";
    if let Some(path) = webhook.pointer(PATH).and_then(Value::as_str) {
        return Some((PATH, "", path));
    }
    let url = webhook.pointer(URL)?.as_str()?;
    let host = url.strip_prefix("https://")?.find('/')?;
    let (origin, path) = url.split_at_checked("https://".len() + host)?;
    Some((URL, origin, path))
}

pub fn is_unsigned(webhook: &Value) -> bool {
    address(webhook).is_some_and(|(.., path)| split(path).0.is_none())
}

impl Keys {
    pub fn random() -> Self {
        Self::new(rand::random::<[u8; 32]>().into())
    }

    fn new(secret: Vec<u8>) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &secret);
        Self { secret, key, epoch: 1, oldest: 1, round: 1, fixed: Vec::new() }
    }

    /// `None` if the Secret has no key yet.
    pub fn read(secret: &Secret) -> Option<Self> {
        let data = secret.data.as_ref()?;
        let number = |name: &str| str::from_utf8(&data.get(name)?.0).ok()?.parse().ok();
        let fixed = data.iter().filter(|(name, _)| name.starts_with(FIXED));
        let fixed = fixed.filter_map(|(name, value)| {
            let token = value.0.trim_ascii().to_vec();
            if token.len() < SHORTEST_FIXED {
                tracing::error!(
                    name,
                    "a token needs {SHORTEST_FIXED} characters, so this one is void"
                );
                return None;
            }
            Some(token)
        });
        Some(Self {
            epoch: number("epoch")?,
            oldest: number("oldest")?,
            round: number("round").unwrap_or(1),
            fixed: fixed.collect(),
            ..Self::new(Some(data.get("key")?.0.clone()).filter(|key| key.len() >= 32)?)
        })
    }

    /// Sets the Secret's keys that are Kanon's, and leaves the operator's.
    pub fn write(&self, secret: &mut Secret) {
        let number = |number: u64| number.to_string().into_bytes();
        let own = [
            ("key", self.secret.clone()),
            ("epoch", number(self.epoch)),
            ("oldest", number(self.oldest)),
            ("round", number(self.round)),
        ];
        secret
            .data
            .get_or_insert_default()
            .extend(own.map(|(name, bytes)| (name.into(), ByteString(bytes))));
    }

    /// Those of one guest, whose tokens from before the round `oldest` are void. It has no fixed
    /// ones, and another Secret of its name gets others.
    pub fn for_guest(&self, secret_uid: &str, oldest: u64) -> Self {
        // No path ends such a text, so no token gives this away.
        let derived = hmac::sign(&self.key, format!("guest's key {secret_uid}").as_bytes());
        let oldest = oldest.min(self.round);
        Self { epoch: self.round, oldest, ..Self::new(derived.as_ref().into()) }
    }

    /// A token is good for one path, so that what one webhook gives away opens no other.
    fn token(&self, epoch: u64, path: &str) -> String {
        let mut context = hmac::Context::with_key(&self.key);
        context.update(&epoch.to_be_bytes());
        context.update(path.as_bytes());
        let tag = context.sign().as_ref().first_chunk().copied().unwrap_or_default();
        format!("{epoch}-{:032x}", u128::from_be_bytes(tag))
    }

    /// Whether the token is one that Kanon handed out for this path, in `since` or later.
    pub fn has_issued(&self, token: Option<&str>, path: &str, since: u64) -> bool {
        let is_for_path = |epoch, token: &str| is_same(token, self.token(epoch, path).as_bytes());
        epoch_of(token).is_some_and(|epoch| {
            epoch >= since.max(self.oldest) && token.is_none_or(|it| is_for_path(epoch, it))
        })
    }

    pub fn is_fixed(&self, token: &str) -> bool {
        self.fixed.iter().any(|fixed| is_same(token, fixed))
    }

    /// Gives a webhook the current token, unless it has a later or a fixed one. Returns whether
    /// that changed it.
    pub fn sign(&self, webhook: &mut Value) -> bool {
        let Some((pointer, origin, path)) = address(webhook) else { return false };
        let (token, path) = split(path);
        let is_foreign = token.is_some_and(|it| self.is_fixed(it));
        if self.epoch == UNSIGNED || is_foreign || self.has_issued(token, path, self.epoch) {
            return false;
        }
        let signed = format!("{origin}{PREFIX}{}{path}", self.token(self.epoch, path));
        webhook.pointer_mut(pointer).map(|it| *it = signed.into()).is_some()
    }
}

fn is_same(token: &str, other: &[u8]) -> bool {
    verify_slices_are_equal(token.as_bytes(), other).is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn signed(keys: &Keys, path: &str) -> String {
        let mut webhook = json!({"clientConfig": {"url": format!("https://host:1{path}")}});
        keys.sign(&mut webhook);
        address(&webhook).unwrap().2.to_owned()
    }

    fn opens(keys: &Keys, path: &str) -> bool {
        let (token, rest) = split(path);
        keys.has_issued(token, rest, UNSIGNED)
    }

    #[test]
    fn a_token_opens_its_own_path_until_its_epoch_is_void() {
        let first = Keys::random();
        let path = signed(&first, "/validate/fail");
        assert!(opens(&first, &path));
        for other in [
            "/validate/fail".into(),
            path.replace("/fail", "/ignore"),
            path.replace("/1-", "/2-"),
            path.replace("/1-", "/01-"),
            "/caller//validate/fail".into(),
            signed(&Keys::random(), "/validate/fail"),
        ] {
            assert!(!opens(&first, &other), "{other}");
        }

        let second = Keys { epoch: 2, ..first.clone() };
        let renewed = signed(&second, &path);
        assert!(opens(&second, &path) && opens(&first, &renewed), "replicas need not be in step");
        assert_eq!(signed(&first, &renewed), renewed, "one that is behind undoes nothing");
        assert!(!opens(&Keys { oldest: 2, ..second }, &path));
    }

    #[test]
    fn the_secret_reads_back_with_the_long_ones_of_its_fixed_tokens() {
        let keys = Keys { epoch: 7, oldest: 6, ..Keys::random() };
        let long = "x".repeat(32);
        let fixed = [("token.second", format!("{long}\n")), ("token.third", "short".into())];
        let data = fixed.map(|(name, token)| (name.to_owned(), ByteString(token.into())));
        let mut secret = Secret { data: Some(data.into()), ..Secret::default() };
        keys.write(&mut secret);
        let read = Keys::read(&secret).unwrap();
        assert!(opens(&read, &signed(&keys, "/a")) && read.oldest == 6);
        assert!(read.is_fixed(&long) && !read.is_fixed("short") && !read.is_fixed(""));
    }
}
