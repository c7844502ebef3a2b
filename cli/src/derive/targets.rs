//! The resources and subresources that requests are derived for.

use std::collections::BTreeSet;

use expr::{Shape, wildcard};
use policy_model::{Catalog, Gvk, KindSelector, Operation, Served};

/// How many targets one wildcard, or all constants together, may add.
const MOST_TARGETS: usize = 48;
/// They stand in for `*`: namespaced or not, with a Pod or without.
const SAMPLES: [&str; 5] = ["Pod", "ConfigMap", "Deployment", "Namespace", "ClusterRole"];

pub struct Target {
    pub served: Served,
    /// Of the objects that its requests carry.
    pub schema: Schema,
}

pub struct Schema {
    pub gvk: Gvk,
    pub shape: Shape,
    pub is_built_in: bool,
}

impl Schema {
    pub fn of(gvk: &Gvk, catalog: &Catalog<'_>) -> Self {
        // A version that is no longer served was much like the one that is.
        let mut others = catalog
            .known()
            .iter()
            .map(|it| &it.gvk)
            .filter(|it| it.group == gvk.group && it.kind == gvk.kind);
        let known = catalog
            .schema(gvk)
            .or_else(|| catalog.schema(others.next()?))
            .filter(|it| matches!(it, Shape::Record(_)));
        let is_built_in =
            known.is_some() && (!gvk.group.contains('.') || gvk.group.ends_with(".k8s.io"));
        let shape = known.unwrap_or_else(|| {
            let pod = catalog.core("Pod");
            let metadata = if let Shape::Record(pod) = pod { pod.field("metadata") } else { None };
            let fields = vec![("metadata".into(), metadata.unwrap_or_default())];
            Shape::Record(std::sync::Arc::new(expr::Listed { name: "", fields, is_open: true }))
        });
        Self { gvk: gvk.clone(), shape, is_built_in }
    }

    /// Where the objects hold a Pod, in the form of [`place`](super::place::place).
    pub fn pod(&self) -> Option<&'static str> {
        match self.gvk.kind.as_str() {
            _ if !self.is_built_in => None,
            "Pod" => Some(""),
            "Deployment"
            | "DaemonSet"
            | "StatefulSet"
            | "ReplicaSet"
            | "Job"
            | "ReplicationController" => Some("spec.template"),
            "CronJob" => Some("spec.jobTemplate.spec.template"),
            _ => None,
        }
    }
}

impl Target {
    pub fn new(served: Served, catalog: &Catalog<'_>) -> Self {
        let schema = Schema::of(served.subresource_kind.as_ref().unwrap_or(&served.gvk), catalog);
        Self { served, schema }
    }

    /// Those that reach admission. The first is the plainest.
    pub fn operations(&self) -> &'static [Operation] {
        match self.served.subresource.as_str() {
            "" => &[Operation::Create, Operation::Update, Operation::Delete],
            "exec" | "attach" | "portforward" | "proxy" => &[Operation::Connect],
            "eviction" | "binding" | "token" => &[Operation::Create],
            _ => &[Operation::Update],
        }
    }

    /// A rule for Pods also sees the containers that are added later.
    pub fn is_selected_by(&self, kinds: &KindSelector) -> bool {
        kinds.selects(&self.served)
            || (self.served.subresource == "ephemeralcontainers"
                && kinds.selects(&self.served.parent()))
    }
}

/// The selectors with their wildcards filled in by the constants that expressions have for them.
pub fn narrow(
    selectors: &[KindSelector],
    api_versions: &BTreeSet<String>,
    kinds: &BTreeSet<String>,
) -> Vec<KindSelector> {
    let mut all = BTreeSet::new();
    for wide in selectors {
        for Gvk { group, version, .. } in api_versions.iter().map(|it| Gvk::new(it, "")) {
            if wildcard::matches(&wide.group, &group) && wildcard::matches(&wide.version, &version)
            {
                all.insert(KindSelector { group, version, ..wide.clone() });
            }
        }
        let fitting =
            kinds.iter().filter(|it| wide.is_wildcard() && wildcard::matches(&wide.kind, it));
        all.extend(
            fitting
                .filter(|it| !it.is_empty())
                .map(|it| KindSelector { kind: it.clone(), ..wide.clone() }),
        );
    }
    all.into_iter().take(MOST_TARGETS).collect()
}

/// What the selectors name. A kind that is not known is made up from what they say of it.
pub fn select(selectors: &[KindSelector], catalog: &Catalog<'_>) -> Vec<Served> {
    let mut all = Vec::<Served>::new();
    // Those that give a kind go first, since a plural name does not tell how the kind is spelt.
    let mut ordered: Vec<_> = selectors.iter().collect();
    ordered.sort_by_key(|it| (it.is_wildcard(), it.resource != "*"));
    for kinds in ordered {
        let known =
            catalog.known().iter().filter(|it| kinds.selects(it) && it.subresource != "log");
        let mut found: Vec<_> = known.cloned().collect();
        if kinds.is_wildcard() && found.iter().any(|it| SAMPLES.contains(&it.gvk.kind.as_str())) {
            found.retain(|it| SAMPLES.contains(&it.gvk.kind.as_str()));
        }
        found.truncate(MOST_TARGETS);
        if found.is_empty() && !all.iter().any(|it| kinds.selects(it)) {
            let any_version = KindSelector { version: "*".into(), ..kinds.clone() };
            let mut served = make_up(kinds, selectors);
            if let Some(other) = catalog.known().iter().find(|it| any_version.selects(it)) {
                served = Served {
                    gvk: Gvk { version: served.gvk.version, ..other.gvk.clone() },
                    ..other.clone()
                };
            }
            found.push(served);
        }
        let pods = found.iter().any(|it| it.gvk.is_core("Pod") && it.subresource.is_empty());
        let later =
            catalog.known().iter().filter(|it| pods && it.subresource == "ephemeralcontainers");
        for served in found.into_iter().chain(later.cloned()) {
            if !all.contains(&served) {
                all.push(served);
            }
        }
    }
    all
}

/// `others` may know the group, the version or the plural name that `kinds` leaves open.
pub fn make_up(kinds: &KindSelector, others: &[KindSelector]) -> Served {
    let plural_of = |kind: &str| Gvk::new("", kind).likely_plural();
    let kind = match kinds.resource.as_str() {
        "*" => kinds.kind.replace(['*', '?'], "A"),
        plural => {
            let stems = [
                plural.strip_suffix("ies").map(|it| format!("{it}y")),
                plural.strip_suffix('s').map(String::from),
            ];
            let stem = stems.into_iter().flatten().next().unwrap_or_else(|| plural.into());
            let mut letters = stem.chars().filter(char::is_ascii_alphanumeric);
            letters.next().map(|it| it.to_ascii_uppercase()).into_iter().chain(letters).collect()
        }
    };
    let plural = match kinds.resource.as_str() {
        "*" => plural_of(&kind),
        plural => plural.replace(['*', '?'], "a"),
    };
    let is_same = |it: &&KindSelector| it.resource == plural || it.kind == kind;
    let part = |of: fn(&KindSelector) -> &String, usual: &str| {
        let own = of(kinds);
        let mut stated = [kinds].into_iter().chain(others.iter().filter(is_same)).map(of);
        match stated.find(|it| !wildcard::contains_wildcard(it) && wildcard::matches(own, it)) {
            Some(stated) => stated.clone(),
            None if own == "*" => usual.into(),
            None => own.replace(['*', '?'], "1"),
        }
    };
    let gvk = Gvk {
        group: part(|it| &it.group, "example.com"),
        version: part(|it| &it.version, "v1"),
        kind: kind.clone(),
    };
    let subresource = part(|it| &it.subresource, "");
    Served {
        subresource_kind: (!subresource.is_empty()).then(|| gvk.clone()),
        namespaced: !gvk.kind.starts_with("Cluster"),
        gvk,
        plural,
        subresource,
    }
}
