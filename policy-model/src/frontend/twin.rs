//! Native twins: copies of Enforce rules that the API server evaluates beside the webhook, so that
//! they hold while Kanon is down. A twin never denies what the running Kanon admits.

mod derived;
mod exclusions;
mod reads;
mod writes;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::reads::Reads;
pub use self::{
    exclusions::{Exclusions, ResourceFilter},
    writes::Writes,
};
use crate::{
    frontend::{
        catalog::Catalog,
        convert::{Converter, Dialect, OldViolations, Refusal},
        export::webhook_exceptions::leave_out,
    },
    lookup::lookups::Lookups,
    policy::{compiled::Policy, rule::Rule, set::Candidate},
    resource::{
        document::{ObjectRef, overlay},
        object,
    },
};

/// The label of every twin and its binding, whose value is `true`.
pub const TWIN_LABEL: &str = "kanon.io/native-twin";
/// The annotation that says what it is made from. Its name follows from that.
const SOURCE: &str = "kanon.io/twin-of";

/// Why a rule has no twin.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoTwin {
    /// A tenant's policy.
    #[error("the text of a namespaced policy stays out of cluster-wide objects")]
    Namespaced,
    /// It errs in the webhook.
    #[error("the policy does not compile")]
    Invalid,
    /// It only audits or warns, or does something else than validate.
    #[error("it denies nothing at admission")]
    NotEnforced,
    /// The converter's refusal, with its place.
    #[error("{0}")]
    Inexact(String),
    /// The exception.
    #[error("{0} expires, and a native policy has no clock")]
    Expiry(ObjectRef),
    /// The field, and the rule that writes it.
    #[error("it reads {0}, which {1} writes; while Kanon is down, good requests would be denied")]
    Mutated(String, String),
    /// The settings name roles.
    #[error("excludeRoles or excludeClusterRoles is set, and a native policy cannot see roles")]
    Roles,
}

/// One rule in native form, which changes only with its policy and its exceptions.
#[derive(Debug)]
pub struct Draft {
    /// Empty for a kind of policy that has no named rules.
    pub rule: String,
    field: String,
    /// Each policy with its binding, as text, which takes a tenth of the memory.
    native: Result<(String, Reads), NoTwin>,
}

/// The objects for one rule.
#[derive(Debug)]
pub struct Twin {
    /// Each policy before its binding.
    pub objects: Vec<Value>,
    /// Where tenants' exceptions or mutations bear on the rule, which is left to the webhook there.
    pub left_out: Vec<String>,
}

/// What the twins of all policies depend on.
pub struct Surroundings<'a> {
    /// Of every policy that mutates requests.
    pub writes: &'a [&'a Writes],
    /// The installation's.
    pub exclusions: &'a Exclusions,
    /// The kinds that are served.
    pub lookups: &'a dyn Lookups,
}

impl Draft {
    /// One for each rule that is written. `exceptions` are those that count everywhere, and
    /// `fails_closed` is the failure policy that is in force.
    pub fn all(
        policy: &Policy,
        mut document: Value,
        exceptions: &[Value],
        fails_closed: bool,
        lookups: &dyn Lookups,
    ) -> Vec<Self> {
        if !fails_closed {
            let ignore = json!({"failurePolicy": "Ignore"});
            overlay(&mut document, &json!({"spec": ignore}));
            if document.pointer("/spec/webhookConfiguration/failurePolicy").is_some() {
                overlay(&mut document, &json!({"spec": {"webhookConfiguration": ignore}}));
            }
        }
        let convert =
            |old| Converter::new(lookups, Dialect::Native, old).convert(&document, exceptions);
        let converted = std::cell::LazyCell::new(|| convert(OldViolations::Excused));
        // Excusing old violations compares whole objects, but denies nothing more.
        let plain = std::cell::LazyCell::new(|| convert(OldViolations::Denied));
        let catalog = Catalog::new(lookups);
        let native = |rule: &Rule| {
            if policy.namespace().is_some() {
                return Err(NoTwin::Namespaced);
            } else if policy.fault().is_some() {
                return Err(NoTwin::Invalid);
            } else if !(policy.settings().admission && rule.may_enforce()) {
                return Err(NoTwin::NotEnforced);
            }
            let [pairs, plain] = [&*converted, &*plain].map(|all| {
                // A policy that is refused as a whole has one outcome, without a name.
                let own = all.iter().find(|it| it.rule == rule.name() || it.rule.is_empty());
                let result = own.ok_or(NoTwin::NotEnforced)?.result.as_ref();
                denying(&result.map_err(|it| inexact(it, exceptions))?.documents)
            });
            let pairs = pairs?;
            let family = policy.rules().iter().filter(|it| it.field() == rule.field());
            let reads = Reads::of(plain.as_ref().unwrap_or(&pairs), family, &catalog);
            Ok((json!(pairs).to_string(), reads))
        };
        let written = policy.rules().iter().filter(|rule| !rule.is_autogen());
        let draft = |rule: &Rule| Self {
            rule: rule.name().into(),
            field: rule.field().into(),
            native: native(rule),
        };
        written.map(draft).collect()
    }

    /// About the bytes that it holds.
    pub fn weight(&self) -> usize {
        self.native.as_ref().map_or(0, |(text, _)| text.len())
    }

    /// `rules` are its policy's, as the set holds them.
    pub fn finish(
        &self,
        rules: &[Candidate<'_>],
        around: &Surroundings<'_>,
    ) -> Result<Twin, NoTwin> {
        let family = || rules.iter().filter(|it| it.rule.field() == self.field);
        let policy = family().next().ok_or(NoTwin::Invalid)?.policy;
        let expiring = family().flat_map(|it| it.exceptions).find(|it| it.expiry().is_some());
        let (text, reads) = match (&self.native, expiring) {
            (Ok(_) | Err(NoTwin::Inexact(_)), Some(it)) => {
                return Err(NoTwin::Expiry(it.reference().clone()));
            }
            (native, _) => native.as_ref().map_err(Clone::clone)?,
        };
        if around.exclusions.by_role {
            return Err(NoTwin::Roles);
        }
        let mut left_out: BTreeSet<_> =
            family().flat_map(|it| it.tenants()).map(|it| it.0).collect();
        for writes in around.writes {
            match (writes.reaching(reads), writes.namespace()) {
                (None, _) => {}
                // A tenant must not be able to take the twin from everyone else.
                (Some(_), Some(namespace)) => _ = left_out.insert(namespace),
                (Some((field, rule)), None) => return Err(NoTwin::Mutated(field, rule)),
            }
        }
        let left_out: Vec<_> = left_out.into_iter().collect();
        let pairs: Vec<[Value; 2]> = object::parse(text.as_bytes()).unwrap_or_default();
        let objects = pairs.into_iter().flat_map(|[mut native, mut binding]| {
            let source =
                [&policy.reference().kind, policy.name(), &self.rule, object::name(&native)];
            let source = source.join("/");
            let name = name(&source);
            let metadata = json!({
                "name": name,
                "labels": {TWIN_LABEL: "true", "app.kubernetes.io/managed-by": "kanon"},
                "annotations": {SOURCE: source},
            });
            around.exclusions.apply(
                &mut native,
                &mut binding,
                leave_out(&left_out),
                around.lookups,
            );
            // An error, or a cost past the API server's limit, is left to the webhook's failure policy.
            let changes = [
                json!({"failurePolicy": "Ignore"}),
                json!({"policyName": name, "validationActions": ["Deny"]}),
            ];
            let objects = [native, binding].into_iter().zip(changes);
            objects.map(move |(mut object, change)| {
                let mut spec = object.get_mut("spec").map(Value::take).unwrap_or_default();
                overlay(&mut spec, &change);
                spec.as_object_mut().map(|spec| spec.remove("auditAnnotations"));
                let [version, kind] = ["apiVersion", "kind"].map(|it| object.get(it));
                json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})
            })
        });
        let objects = objects.collect();
        Ok(Twin { objects, left_out: left_out.into_iter().map(String::from).collect() })
    }
}

impl Twin {
    /// Whether Kanon made this object. A copy under another name is somebody else's.
    pub fn is_ours(object: &Value) -> bool {
        object::annotation(object, SOURCE).is_some_and(|it| name(it) == object::name(object))
    }
}

/// The digest tells apart the sources that read alike, such as `a-b`/`c` and `a`/`b-c`.
fn name(source: &str) -> String {
    let converted = source.rsplit('/').next().unwrap_or_default().chars().take(200);
    let stem: String = converted
        .map(|it| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' })
        .collect();
    format!("kanon-{stem}-{:016x}", object::digest(source))
}

/// The policies whose bindings deny, each with its binding.
fn denying(documents: &[Value]) -> Result<Vec<[Value; 2]>, NoTwin> {
    let denies =
        |it: &&Value| object::items(it, "/spec/validationActions").contains(&json!("Deny"));
    let pair = |binding: &Value| {
        let is_bound = |it: &&Value| {
            object::text(it, "/kind") == "ValidatingAdmissionPolicy"
                && object::name(it) == object::text(binding, "/spec/policyName")
        };
        Some([documents.iter().find(is_bound)?.clone(), binding.clone()])
    };
    let pairs: Vec<_> = documents.iter().filter(denies).filter_map(pair).collect();
    if pairs.is_empty() { Err(NoTwin::NotEnforced) } else { Ok(pairs) }
}

fn inexact(refusal: &Refusal, exceptions: &[Value]) -> NoTwin {
    let exception = refusal.exception.and_then(|it| exceptions.get(it)).map(ObjectRef::of);
    let owner = exception.map(|it| format!("{it}: ")).unwrap_or_default();
    NoTwin::Inexact(format!("{owner}{}: {refusal}", refusal.field))
}
