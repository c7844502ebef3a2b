//! Assembles an image without a container engine.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use e2e::{Context, Result, Value, json, output, text};

use super::archive::{sha256, tar};
use super::version::VERSION;

/// An image of one layer, which runs as nobody.
pub struct Image<'a> {
    pub reference: &'a str,
    /// Each file's path in the image, and where it is now.
    pub files: &'a [(&'a str, &'a Path)],
    pub entrypoint: &'a [&'a str],
}

/// Writes an archive that is both an OCI image layout and what `docker load` and `crane push` read.
pub fn write(Image { reference, files, entrypoint }: &Image<'_>, target: &Path) -> Result<()> {
    let work = tempfile::tempdir()?;
    let root = work.path().join("root");
    let layout = work.path().join("layout");
    fs::create_dir_all(layout.join("blobs/sha256"))?;
    let mut entries = BTreeSet::new();
    for (path, source) in *files {
        let copy = root.join(path);
        fs::create_dir_all(copy.parent().unwrap_or(&root))?;
        fs::copy(source, copy).with_context(|| format!("reading {}", source.display()))?;
        entries.extend(path.split('/').next());
    }

    let layer = work.path().join("layer.tar");
    output(tar(&layer, &root).args(entries), "")?;
    output(Command::new("gzip").args(["--no-name", "--keep", "--best"]).arg(&layer), "")?;
    let blob = |media_type: &str, bytes: &[u8]| {
        let hash = sha256(bytes);
        fs::write(layout.join("blobs/sha256").join(&hash), bytes)?;
        let media_type = format!("application/vnd.oci.image.{media_type}");
        anyhow::Ok(
            json!({"mediaType": media_type, "digest": format!("sha256:{hash}"), "size": bytes.len()}),
        )
    };

    let config = json!({
        "os": "linux",
        "architecture": std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"),
        "config": {
            "User": "65534:65534",
            "Entrypoint": entrypoint,
            "Labels": {"org.opencontainers.image.version": VERSION, "org.opencontainers.image.licenses": "Apache-2.0"},
        },
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&fs::read(&layer)?))]},
    });
    let config = blob("config.v1+json", config.to_string().as_bytes())?;
    let layer = blob("layer.v1.tar+gzip", &fs::read(layer.with_extension("tar.gz"))?)?;
    let media_type = "application/vnd.oci.image.manifest.v1+json";
    let manifest =
        json!({"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": [layer]});
    let mut manifest = blob("manifest.v1+json", manifest.to_string().as_bytes())?;
    let names = json!({"io.containerd.image.name": reference, "org.opencontainers.image.ref.name": VERSION});
    manifest.as_object_mut().map(|fields| fields.insert("annotations".into(), names));

    let path =
        |descriptor: &Value| format!("blobs/{}", text(descriptor, "/digest").replace(':', "/"));
    let files = [
        ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
        (
            "manifest.json",
            json!([{"Config": path(&config), "RepoTags": [reference], "Layers": [path(&layer)]}]),
        ),
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
    ];
    files
        .iter()
        .try_for_each(|(name, content)| fs::write(layout.join(name), content.to_string()))?;
    output(tar(target, &layout).arg("blobs").args(files.map(|(name, _)| name)), "").map(drop)
}
