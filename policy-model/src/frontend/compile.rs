//! From documents to [`Policy`]s. Each kind of policy has a module here.

pub(crate) mod autogen;
pub(super) mod cel;
mod cleanup;
mod cluster_policy;
mod stored;

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::{
    frontend::kinds::{Form, is_policy},
    language::{
        access::Declared,
        compiler::{Compiler, Use},
        invalid::Invalid,
        warning::Warning,
    },
    lookup::{author::Author, principal::Principal, privilege::Privilege},
    policy::{
        compiled::{NamedBy, Policy},
        kind::PolicyKind,
        settings::Settings,
    },
    resource::{
        cluster::Clusters,
        document::{self, ObjectRef},
        kinds::Gvk,
        object,
    },
    runtime::rule_info::AbsentUser,
};

/// A policy with what compiling it brought to light.
pub(crate) struct Compiled {
    pub policy: Policy,
    pub uses: Vec<Use>,
}

impl Policy {
    /// Compiles a document of any kind in [`PolicyKind::ALL`]. One that is about to be stored, or
    /// that comes from a file, goes through [`review`](crate::review) instead.
    pub fn compile(document: &Value) -> Result<Self, Invalid> {
        Ok(compile(PolicyKind::ALL, document, &[], &mut Vec::new())?.policy)
    }

    /// The same for a policy that is stored and so cannot be refused. A rule that does not compile
    /// errs for the requests that it matches, its siblings go on, and [`Self::fault`] says why.
    pub fn compile_stored(document: &Value) -> Result<Self, Invalid> {
        let mut policy = stored::policy(document)?;
        policy.fault = policy.fault.or(policy.clusters.check(policy.kind.namespaced).err());
        Ok(policy)
    }

    /// Compiles a document of a kind in [`PolicyKind::NATIVE`], with those of `bindings` that name it.
    pub fn compile_native(document: &Value, bindings: &[&Value]) -> Result<Self, Invalid> {
        Ok(compile(PolicyKind::NATIVE, document, bindings, &mut Vec::new())?.policy)
    }

    /// The fields of `status` that follow from the document alone, such as the autogen rules.
    pub fn derived_status(document: &Value) -> Map<String, Value> {
        match PolicyKind::of(PolicyKind::ALL, document).and_then(Form::of) {
            Some(Form::Rules) => cluster_policy::derived_status(document),
            Some(Form::Validating | Form::ImageValidating | Form::Mutating) => {
                let autogen = cel::autogen::status(spec_of(document));
                Map::from_iter([("autogen".into(), autogen), ("generated".into(), false.into())])
            }
            _ => Map::new(),
        }
    }
}

/// `warnings` gets those that were found, even if there is a fault after them.
pub(super) fn compile(
    kinds: &'static [PolicyKind],
    document: &Value,
    bindings: &[&Value],
    warnings: &mut Vec<Warning>,
) -> Result<Compiled, Invalid> {
    let unknown = || {
        Invalid::new(
            "kind",
            format_args!("{} is not a kind of policy that Kanon runs", Gvk::of(document)),
        )
    };
    let kind = PolicyKind::of(kinds, document).ok_or_else(unknown)?;
    let form = Form::of(kind).ok_or_else(unknown)?;
    let mut policy = without_rules(kind, form, document);
    let mut compiler = Compiler::new(kind.namespaced);
    let spec = spec_of(document);
    let compiled = compiler.at("spec", |c| match form {
        Form::Rules => cluster_policy::compile(c, spec, &mut policy),
        Form::Cleanup => cleanup::compile(c, spec, &mut policy),
        Form::Validating => cel::validating::compile(c, spec, &mut policy),
        Form::ImageValidating => cel::images::compile(c, spec, &mut policy),
        Form::Mutating => cel::mutating::compile(c, spec, &mut policy),
        Form::Generating => cel::generating::compile(c, spec, &mut policy),
        Form::Deleting => cel::deleting::compile(c, spec, &mut policy),
        Form::Native => cel::native::compile(c, spec, bindings, &mut policy),
        Form::Exception | Form::CelException => Err(unknown()),
    });
    warnings.append(&mut compiler.warnings);
    compiled?;
    policy.rules.shrink_to_fit();
    policy.principal.registries = compiler.registries.into_iter().collect();
    policy.conditions = compiler.conditions;
    policy.declared = compiler.declared;
    policy.namespaces_read = compiler.namespaces_read.into_iter().collect();
    Ok(Compiled { policy, uses: compiler.uses })
}

fn spec_of(document: &Value) -> &Value {
    document.get("spec").unwrap_or(&Value::Null)
}

/// The policy with what its kind and metadata say.
fn without_rules(kind: &'static PolicyKind, form: Form, document: &Value) -> Policy {
    let strings = |map: Option<&Map<String, Value>>| {
        map.into_iter()
            .flatten()
            // kubectl's copy of the whole policy would only double its size.
            .filter(|(key, _)| *key != "kubectl.kubernetes.io/last-applied-configuration")
            .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
            .collect()
    };
    let mut reference = ObjectRef::of(document);
    if !kind.namespaced {
        reference.namespace.clear();
    } else if reference.namespace.is_empty() {
        reference.namespace = "default".into();
    }
    let generation = document::at(document, &["metadata", "generation"]).and_then(Value::as_i64);
    let author = object::annotation(document, Author::ANNOTATION).filter(|_| kind.namespaced);
    let principal = Principal {
        reference,
        generation: generation.unwrap_or_default(),
        privilege: if kind.namespaced { Privilege::Tenant } else { Privilege::Cluster },
        author: author.map(|record| Author::read(record).into()),
        registries: Arc::default(),
        is_policy,
    };
    Policy {
        kind,
        principal,
        labels: strings(document::labels(document)),
        annotations: strings(document::annotations(document)),
        clusters: Clusters::of(document),
        stays_home: kind.namespaced || form == Form::Native,
        settings: Settings::default(),
        rules: Vec::new(),
        conditions: Vec::new(),
        declared: Declared::default(),
        namespaces_read: Box::default(),
        fault: None,
        named_in_exceptions: if form == Form::Rules {
            NamedBy::KeyAndRules
        } else {
            NamedBy::KindAndName
        },
        absent_user: if form == Form::Native {
            AbsentUser::NoFields
        } else {
            AbsentUser::EmptyFields
        },
    }
}
