//! Fetches a Sigstore trusted root from a repository of The Update Framework.

use outbound::{Place, Purpose, Request};
use policy_model::{
    Privilege,
    image_call::{Hash, PUBLIC_MIRROR},
};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use url::Url;

use crate::{
    Fault,
    encoding::{self, is_digest_of, items, number, text, unhex},
    keys::Key,
    transport::{self, Transport},
};

/// Where the chain of the public repository's roots starts.
const PUBLIC_ROOT: &[u8] = include_bytes!("../roots/tuf_root.json");
const LARGEST: usize = 2 << 20;
const MOST_ROTATIONS: usize = 64;
const MOST_TARGETS: usize = 32;

/// The way to a repository, and who chose it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub transport: &'a Transport,
    pub privilege: Privilege,
}

struct Mirror<'a> {
    source: Source<'a>,
    base: &'a str,
    /// What the newest root signed.
    root: Value,
}

pub async fn fetch(
    source: Source<'_>,
    mirror: &str,
    data: &str,
    path: &str,
) -> Result<Value, Fault> {
    let first = match (data.trim(), path) {
        ("", "") => PUBLIC_ROOT.to_vec(),
        ("", url) if url.contains("://") => {
            download(source, url).await?.ok_or_else(|| absent(url))?
        }
        ("", path) => {
            read(path).await.map_err(|error| Fault::Failed(format!("{path}: {error}")))?
        }
        (plain, _) if plain.starts_with('{') => plain.into(),
        (encoded, _) => encoding::unbase64(encoded),
    };
    let first = encoding::json(&first, "the first root").map_err(Fault::Denied)?;
    let base = if mirror.is_empty() { PUBLIC_MIRROR } else { mirror.trim_end_matches('/') };
    let root = first.get("signed").cloned().unwrap_or_default();
    let mut mirror = Mirror { source, base, root };
    mirror.rotate().await?;
    let timestamp = mirror.role("timestamp", None).await?;
    let snapshot = mirror.role("snapshot", Some(&timestamp)).await?;
    let targets = mirror.role("targets", Some(&snapshot)).await?;
    match targets.pointer("/targets/trusted_root.json") {
        Some(entry) => {
            let root = mirror.target("trusted_root.json", entry).await?;
            encoding::json(&root, "the trusted root").map_err(Fault::Denied)
        }
        None => mirror.assemble(&targets).await,
    }
}

impl Mirror<'_> {
    async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        download(self.source, &format!("{}/{name}", self.base)).await
    }

    fn has_versioned_names(&self) -> bool {
        self.root.get("consistent_snapshot") == Some(&Value::Bool(true))
    }

    /// Follows the roots, each of which its predecessor and itself must have signed.
    async fn rotate(&mut self) -> Result<(), Fault> {
        for _ in 0..MOST_ROTATIONS {
            let version = number(&self.root, "/version").saturating_add(1);
            let Some(next) = self.get(&format!("{version}.root.json")).await? else { break };
            let root = open(&next, "root", &self.root)?;
            self.root = open(&next, "root", &root)?;
            check_version(&root, "root", version)?;
        }
        check_expiry(&self.root, "root")
    }

    /// A role's metadata, in the version that `parent` names.
    async fn role(&self, role: &str, parent: Option<&Value>) -> Result<Value, Fault> {
        let file = format!("{role}.json");
        let pinned =
            parent.map(|it| it.pointer(&format!("/meta/{file}")).ok_or_else(|| absent(&file)));
        let pinned = pinned.transpose()?;
        let name = match pinned.filter(|_| self.has_versioned_names()) {
            Some(pinned) => format!("{}.{file}", number(pinned, "/version")),
            None => file,
        };
        let content = self.get(&name).await?.ok_or_else(|| absent(&name))?;
        let signed = open(&content, role, &self.root)?;
        if let Some(pinned) = pinned {
            check_hashes(&content, &name, pinned)?;
            check_version(&signed, role, number(pinned, "/version"))?;
        }
        check_expiry(&signed, role).map(|()| signed)
    }

    async fn target(&self, name: &str, entry: &Value) -> Result<Vec<u8>, Fault> {
        let digest =
            digests(entry).next().ok_or_else(|| Fault::Denied(format!("{name} has no hash")))?;
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        let path = match self.has_versioned_names() {
            true => format!("targets/{folder}{digest}.{file}"),
            false => format!("targets/{name}"),
        };
        let content = self.get(&path).await?.ok_or_else(|| absent(name))?;
        check_hashes(&content, name, entry).map(|()| content)
    }

    /// An older repository has a file for each key, marked with its use.
    async fn assemble(&self, targets: &Value) -> Result<Value, Fault> {
        let mut root = serde_json::Map::new();
        let targets = targets.get("targets").and_then(Value::as_object);
        for (name, entry) in targets.into_iter().flatten().take(MOST_TARGETS) {
            let list = match text(entry, "/custom/sigstore/usage") {
                "Fulcio" => "certificateAuthorities",
                "Rekor" => "tlogs",
                "CTFE" => "ctlogs",
                "TSA" => "timestampAuthorities",
                _ => continue,
            };
            let pem = self.target(name, entry).await?;
            let blocks = encoding::pem_blocks(&String::from_utf8_lossy(&pem));
            let raw: Vec<_> =
                blocks.iter().map(|der| json!({"rawBytes": encoding::base64(der)})).collect();
            if let Value::Array(list) = root.entry(list).or_insert_with(|| json!([])) {
                list.push(json!({"publicKey": raw.first(), "certChain": {"certificates": raw}}));
            }
        }
        if root.is_empty() { Err(absent("trusted_root.json")) } else { Ok(root.into()) }
    }
}

/// What a file says, if enough of the keys that `root` gives its role have signed it.
pub(crate) fn open(content: &[u8], role: &str, root: &Value) -> Result<Value, Fault> {
    let file = encoding::json(content, role).map_err(Fault::Denied)?;
    let signed = file.get("signed").unwrap_or(&Value::Null);
    let (message, mut signers) = (canonical(signed), Vec::new());
    for id in items(root, &format!("/roles/{role}/keyids")).iter().filter_map(Value::as_str) {
        let Some(key) = root.get("keys").and_then(|keys| read_key(keys.get(id)?)) else { continue };
        let signature = items(&file, "/signatures").iter().find(|it| text(it, "/keyid") == id);
        let signature = unhex(signature.map_or("", |it| text(it, "/sig")));
        if !signers.contains(&key) && key.signed(Hash::Sha256, message.as_bytes(), &signature) {
            signers.push(key);
        }
    }
    let threshold = number(root, &format!("/roles/{role}/threshold")).max(1);
    match text(signed, "/_type") == role && signers.len() as u64 >= threshold {
        true => Ok(signed.clone()),
        false => {
            Err(Fault::Denied(format!("{role}.json is not signed by {threshold} trusted key(s)")))
        }
    }
}

fn read_key(key: &Value) -> Option<Key> {
    match (text(key, "/keytype"), text(key, "/keyval/public")) {
        ("ed25519", hex) => Some(Key::ed25519(unhex(hex))),
        (_, pem) => Key::from_pem(pem).ok()?.pop(),
    }
}

/// The form that TUF signs: keys in order, no spaces, and no escapes but for `"` and `\`.
fn canonical(value: &Value) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(","))
        }
        Value::Object(map) => {
            let fields =
                map.iter().map(|(key, value)| format!("{}:{}", quoted(key), canonical(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

fn digests(entry: &Value) -> impl Iterator<Item = &str> {
    ["/hashes/sha256", "/hashes/sha512"]
        .into_iter()
        .map(|it| text(entry, it))
        .filter(|it| !it.is_empty())
}

fn check_hashes(content: &[u8], name: &str, entry: &Value) -> Result<(), Fault> {
    match digests(entry).all(|digest| is_digest_of(&unhex(digest), content)) {
        true => Ok(()),
        false => Err(Fault::Denied(format!("{name} does not have its signed hash"))),
    }
}

fn check_version(signed: &Value, role: &str, version: u64) -> Result<(), Fault> {
    match number(signed, "/version") == version {
        true => Ok(()),
        false => Err(Fault::Denied(format!("{role}.json is not version {version}"))),
    }
}

fn check_expiry(signed: &Value, role: &str) -> Result<(), Fault> {
    match encoding::seconds(text(signed, "/expires")) > Some(encoding::now()) {
        true => Ok(()),
        false => Err(Fault::Failed(format!("{role}.json has expired"))),
    }
}

fn absent(name: &str) -> Fault {
    Fault::Failed(format!("{name} is missing"))
}

/// Plain HTTP will do for a mirror, since all that it serves is signed.
async fn download(source: Source<'_>, url: &str) -> Result<Option<Vec<u8>>, Fault> {
    let url = Url::parse(url).map_err(|error| Fault::Denied(format!("{url}: {error}")))?;
    let mut request = Request { plain: true, ..transport::get(url.clone(), "*/*") };
    match source.privilege {
        Privilege::Cluster => request.named.extend(Place::of(&url)),
        Privilege::Tenant => request.purpose = Purpose::Service,
    }
    let reply = source.transport.fetch(request, LARGEST).await?;
    match reply.status {
        200 => Ok(Some(reply.body.into())),
        // Buckets say 403 for what they lack.
        403 | 404 => Ok(None),
        status => Err(Fault::Failed(format!("{url}: HTTP {status}"))),
    }
}

async fn read(path: &str) -> std::io::Result<Vec<u8>> {
    let mut content = Vec::new();
    tokio::fs::File::open(path).await?.take(LARGEST as u64).read_to_end(&mut content).await?;
    Ok(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_root_has_signed_itself_and_no_other_text() {
        let file = encoding::json(PUBLIC_ROOT, "root").unwrap();
        assert_eq!(open(PUBLIC_ROOT, "root", &file["signed"]).as_ref(), Ok(&file["signed"]));
        let mut altered = file.clone();
        altered["signed"]["expires"] = "2999-01-01T00:00:00Z".into();
        assert!(open(altered.to_string().as_bytes(), "root", &file["signed"]).is_err());
    }
}
