//! How Kyverno was installed, and with which values.

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use cluster::object;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use crate::world::installation::{Controller, Installation};

/// A release holds its chart and manifests, which for Kyverno's have some tens of megabytes.
const MAX_RELEASE_BYTES: u64 = 256 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Release {
    #[serde(skip)]
    pub manager: Manager,
    pub name: String,
    pub namespace: String,
    #[serde(rename = "version")]
    pub revision: u64,
    /// Those that the user gave, without the chart's defaults.
    #[serde(rename = "config")]
    pub values: Value,
    chart: Chart,
}

#[derive(Default, Deserialize)]
struct Chart {
    metadata: Value,
}

#[derive(Default)]
pub enum Manager {
    Helm,
    /// With the namespace and name of the HelmRelease.
    Flux(String, String),
    /// Kyverno's chart is a dependency of the one of this name.
    Parent(String),
    /// Something that applies manifests, such as Argo CD or kustomize.
    #[default]
    Other,
}

impl Release {
    /// Those of the values that reach Kyverno's chart.
    pub fn own_values(&self) -> &Value {
        match self.manager {
            Manager::Parent(_) => self.values.get("kyverno").unwrap_or(&Value::Null),
            _ => &self.values,
        }
    }

    pub fn of(installation: &Installation, Controller(webhook): Controller<'_>) -> Result<Self> {
        let helm = |field| object::annotation(webhook, &format!("meta.helm.sh/release-{field}"));
        let flux = |field| object::label(webhook, &format!("helm.toolkit.fluxcd.io/{field}"));
        let Some((name, namespace)) = helm("name").zip(helm("namespace")) else {
            return Ok(Self::default());
        };
        let flux = flux("namespace").zip(flux("name"));
        // Flux may store a release in any namespace.
        let within = if flux.is_some() { "" } else { namespace };
        let selector = format!("owner=helm,status=deployed,name={name}");
        let secrets = installation
            .cluster
            .list_served("", "secrets", |it| it.namespace(within).labels(&selector))
            .context("cannot read the Helm release")?;
        let stored = secrets.iter().map(decode).collect::<Result<Vec<_>>>()?.into_iter();
        let release = stored.filter(|it| it.namespace == namespace).max_by_key(|it| it.revision);
        let release = release.with_context(|| {
            format!(
                "no Secret holds a deployed revision of the Helm release {name}; see helm history"
            )
        })?;
        let manager = match (object::text(&release.chart.metadata, "/name"), flux) {
            ("kyverno", Some((namespace, name))) => Manager::Flux(namespace.into(), name.into()),
            ("kyverno", None) => Manager::Helm,
            (other, _) => Manager::Parent(other.into()),
        };
        Ok(Self { manager, ..release })
    }
}

fn decode(secret: &Value) -> Result<Release> {
    let read = || {
        // Helm encodes what the Secret then encodes again.
        let packed = STANDARD.decode(STANDARD.decode(object::text(secret, "/data/release"))?)?;
        let json = std::io::Read::take(GzDecoder::new(&*packed), MAX_RELEASE_BYTES);
        anyhow::Ok(serde_json::from_reader(std::io::BufReader::new(json))?)
    };
    read().with_context(|| format!("the Secret {} holds no Helm release", object::key(secret)))
}
