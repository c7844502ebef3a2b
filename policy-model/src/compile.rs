//! From documents to [`Rule`](crate::Rule)s. Each kind of policy has a front end here, and
//! nothing that evaluates a rule knows which kind it came from.

mod autogen;
mod cel;
mod cleanup;
mod cluster_policy;
mod compiler;
pub(crate) mod stored;

use serde_json::{Map, Value};

pub(crate) use self::{
    autogen::ANNOTATION as AUTOGEN_CONTROLLERS,
    compiler::{Compiler, Use},
};
use crate::{Gvk, Invalid, Policy, PolicyKind, policy::Compiled, policy_kind::Form};

pub(crate) fn policy(document: &Value) -> Result<Compiled, Invalid> {
    compile(PolicyKind::ALL, document, &[])
}

pub(crate) fn native(document: &Value, bindings: &[&Value]) -> Result<Policy, Invalid> {
    Ok(compile(PolicyKind::NATIVE, document, bindings)?.policy)
}

fn compile(
    kinds: &'static [PolicyKind],
    document: &Value,
    bindings: &[&Value],
) -> Result<Compiled, Invalid> {
    let unknown = || {
        Invalid::new(
            "kind",
            format_args!("{} is not a kind of policy that Kanon runs", Gvk::of(document)),
        )
    };
    let kind = PolicyKind::of(kinds, document).ok_or_else(unknown)?;
    let mut policy = Policy::without_rules(kind, document);
    let mut compiler = Compiler::new(kind.namespaced);
    let spec = spec_of(document);
    compiler.at("spec", |c| match kind.form {
        Form::Rules => cluster_policy::compile(c, spec, &mut policy),
        Form::Cleanup => cleanup::compile(c, spec, &mut policy),
        Form::Validating => cel::validating::compile(c, spec, &mut policy),
        Form::ImageValidating => cel::images::compile(c, spec, &mut policy),
        Form::Mutating => cel::mutating::compile(c, spec, &mut policy),
        Form::Generating => cel::generating::compile(c, spec, &mut policy),
        Form::Deleting => cel::deleting::compile(c, spec, &mut policy),
        Form::Native => cel::native::compile(c, spec, bindings, &mut policy),
        Form::Exception | Form::CelException => Err(unknown()),
    })?;
    policy.registries = compiler.registries.into_iter().collect();
    policy.conditions = compiler.conditions;
    policy.declared = compiler.declared;
    Ok(Compiled { policy, uses: compiler.uses, warnings: compiler.warnings })
}

pub(crate) fn derived_status(document: &Value) -> Map<String, Value> {
    match PolicyKind::of(PolicyKind::ALL, document).map(|kind| kind.form) {
        Some(Form::Rules) => cluster_policy::derived_status(document),
        Some(Form::Validating | Form::ImageValidating | Form::Mutating) => {
            let autogen = cel::autogen::status(spec_of(document));
            Map::from_iter([("autogen".into(), autogen), ("generated".into(), false.into())])
        }
        _ => Map::new(),
    }
}

fn spec_of(document: &Value) -> &Value {
    document.get("spec").unwrap_or(&Value::Null)
}
