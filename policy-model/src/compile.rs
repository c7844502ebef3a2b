//! From documents to [`Rule`](crate::Rule)s. Each kind of policy has a front end here, and
//! nothing outside this module knows which kind a rule came from.

mod autogen;
mod cleanup;
mod cluster_policy;
mod compiler;

use serde_json::{Map, Value};

pub(crate) use self::compiler::{Compiler, Use};
use crate::{Gvk, Invalid, Policy, PolicyKind, policy::Compiled};

pub(crate) fn policy(document: &Value) -> Result<Compiled, Invalid> {
    let kind = PolicyKind::of(PolicyKind::ALL, document).ok_or_else(|| {
        Invalid::new(
            "kind",
            format_args!("{} is not a kind of policy that Kanon runs", Gvk::of(document)),
        )
    })?;
    let mut policy = Policy::without_rules(kind, document);
    let mut compiler = Compiler::default();
    let spec = document.get("spec").unwrap_or(&Value::Null);
    compiler.at("spec", |c| match kind.scheduled {
        true => cleanup::compile(c, spec, &mut policy),
        false => cluster_policy::compile(c, spec, &mut policy),
    })?;
    Ok(Compiled { policy, uses: compiler.uses, warnings: compiler.warnings })
}

pub(crate) fn derived_status(document: &Value) -> Map<String, Value> {
    match PolicyKind::of(PolicyKind::ALL, document) {
        Some(kind) if !kind.scheduled => cluster_policy::derived_status(document),
        _ => Map::new(),
    }
}
