//! Puts a draft into ValidatingPolicies, or into native policies and their bindings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{
    draft::{Clause, Draft, SUBRESOURCES},
    old_violations::Excuse,
    printer::Printer,
};
use crate::{
    frontend::{
        compile::{autogen, cel::validating::EXISTING_VIOLATIONS},
        convert::{
            Converter, Dialect, Obstacle, Refusal, code::Code, from_cel, metadata, scope::request,
        },
    },
    policy::compiled::Policy,
    resource::{document::metadata as field_of, request::Operation},
};

const CEL_VERSION: &str = "policies.kyverno.io/v1";

impl Draft<'_> {
    pub fn documents(&self, converter: &Converter<'_>) -> Result<Vec<Value>, Refusal> {
        let whole = self.source.whole;
        let dialect = self.source.dialect(converter);
        let mut name = if dialect == Dialect::Native {
            whole.policy.key().replace('/', ".")
        } else {
            whole.policy.name().into()
        };
        if whole.rules().count() > 1 {
            let slug = metadata::slug(&self.source.rule.name);
            name = if slug.is_empty() {
                format!("{name}-rule-{}", self.source.position + 1)
            } else {
                format!("{name}-{slug}")
            };
        }
        let printer = Printer::new(self, dialect);
        let is_split = self.enforced.as_bool().is_none();
        let [enforcing, auditing] = &self.validations;
        let mut policies = Vec::new();
        for (denies, clauses) in [(true, enforcing), (false, auditing)] {
            let here = if denies { self.enforced.clone() } else { !self.enforced.clone() };
            let name = if is_split && !denies { format!("{name}-audit") } else { name.clone() };
            if !here.is(false) {
                policies.push(self.policy(&printer, &name, denies, here, clauses)?);
            }
        }
        if dialect == Dialect::Native {
            return Ok(policies.concat());
        }
        let policies = policies.concat();
        let exceptions = self.exception_documents(&printer, &name, &policies)?;
        for policy in &policies {
            Policy::compile(policy).map_err(|it| {
                Refusal::new(
                    Obstacle::Expression,
                    it.cause.split(", at character").next().unwrap_or_default(),
                )
                .at("validate")
            })?;
        }
        if converter.dialect == Dialect::Cel {
            return Ok([policies, exceptions].concat());
        }
        let native = |policy| {
            let rewrite = from_cel::convert(policy, &exceptions, converter)
                .map_err(|it| it.moved_to("validate.cel"))?;
            rewrite.assumptions.into_iter().for_each(|it| self.scope.unit.assume(it));
            Ok(rewrite.documents)
        };
        Ok(policies.iter().map(native).collect::<Result<Vec<_>, Refusal>>()?.concat())
    }

    fn policy(
        &self,
        printer: &Printer<'_>,
        name: &str,
        denies: bool,
        here: Code,
        clauses: &[Clause],
    ) -> Result<Vec<Value>, Refusal> {
        let policy = &self.source.whole.policy;
        let settings = policy.settings();
        let is_native = printer.dialect == Dialect::Native;
        let mut conditions = self.conditions.clone();
        conditions.push((if denies { "enforced" } else { "audited" }.into(), here));
        if is_native {
            let excepted = self.exceptions.iter().map(|(_, applies)| applies.clone());
            conditions.push(("not-excepted".into(), !Code::any(excepted)));
        }
        let mut spec = printer.expressions(conditions, clauses)?;
        spec.insert("matchConstraints".into(), self.constraints(printer, denies));
        spec.insert(
            "failurePolicy".into(),
            if settings.fail_closed { "Fail" } else { "Ignore" }.into(),
        );
        let actions = match (denies, settings.emit_warning) {
            (true, _) => json!(["Deny"]),
            (false, true) => json!(["Audit", "Warn"]),
            (false, false) => json!(["Audit"]),
        };
        let mut metadata = metadata::kept(self.source.whole.document, name, printer.dialect)?;
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations.remove(autogen::ANNOTATION);
        }
        metadata.retain(|_, value| *value != json!({}));
        if is_native {
            if !settings.admission {
                return Err(Refusal::new(
                    Obstacle::Feature,
                    "a policy that does not run at admission",
                ));
            }
            return Ok(metadata::native_pair(&metadata, spec, actions).into());
        }
        spec.insert("validationActions".into(), actions);
        let off = [("admission", settings.admission), ("background", settings.background)]
            .into_iter()
            .filter(|(_, is_on)| !is_on);
        let evaluation: Map<_, _> =
            off.map(|(field, _)| (field.into(), json!({"enabled": false}))).collect();
        spec.extend((!evaluation.is_empty()).then(|| ("evaluation".into(), evaluation.into())));
        spec.extend(
            settings
                .timeout_seconds
                .map(|it| ("webhookConfiguration".into(), json!({"timeoutSeconds": it}))),
        );
        if self.scope.unit.kinds.own.iter().any(|it| it.is_pod()) {
            let controllers =
                self.scope.unit.kinds.controllers.iter().filter(|_| printer.uses_autogen);
            let controllers: BTreeSet<_> = controllers.map(|it| &it.plural).collect();
            spec.insert("autogen".into(), json!({"podControllers": {"controllers": controllers}}));
        }
        let by_engine = self.excuse == Excuse::ByEngine;
        if denies
            && (by_engine || self.denies_old)
            && let Value::Object(annotations) = metadata.entry("annotations").or_insert(json!({}))
        {
            annotations.insert(EXISTING_VIOLATIONS.into(), by_engine.to_string().into());
        }
        let kind = if policy.namespace().is_some() {
            "NamespacedValidatingPolicy"
        } else {
            "ValidatingPolicy"
        };
        Ok(vec![
            json!({"apiVersion": CEL_VERSION, "kind": kind, "metadata": metadata, "spec": spec}),
        ])
    }

    fn constraints(&self, printer: &Printer<'_>, denies: bool) -> Value {
        // Kanon brings these to a ValidatingPolicy by itself. An audit flags old violations too.
        let subresources = match (printer.dialect, denies) {
            (Dialect::Cel, _) => &[][..],
            (Dialect::Native, true) => &self.subresources,
            (Dialect::Native, false) => &SUBRESOURCES,
        };
        let include = &self.source.include;
        let kinds = &self.scope.unit.kinds;
        let mut grouped = BTreeMap::<_, BTreeSet<String>>::new();
        for resource in
            kinds.own.iter().chain(kinds.controllers.iter().filter(|_| !printer.uses_autogen))
        {
            let is_named = |it: &&Operation| {
                resource.takes(**it)
                    && (include.every
                        || include
                            .filters
                            .iter()
                            .any(|filter| filter.allows(**it) && filter.kinds.contains(resource)))
            };
            let operations: Vec<_> =
                self.scope.operations.iter().filter(is_named).map(|it| it.as_str()).collect();
            let mut add = |operations, name| {
                grouped
                    .entry((&resource.group, &resource.version, operations))
                    .or_default()
                    .insert(name)
            };
            if resource.covers_pods()
                && operations.iter().any(|it| matches!(*it, "CREATE" | "UPDATE"))
            {
                subresources.iter().for_each(|it| _ = add(vec!["UPDATE"], format!("pods/{it}")));
            }
            if !operations.is_empty() {
                add(operations, resource.name());
            }
        }
        let rule = |((group, version, operations), mut resources): (_, BTreeSet<String>)| {
            // Kubernetes refuses a name beside a wildcard that covers it.
            let all = resources.clone();
            resources.retain(|it| {
                let (plural, subresource) = it
                    .split_once('/')
                    .map_or((&**it, String::new()), |(a, b)| (a, format!("/{b}")));
                let wider = ["*/*".into(), format!("*{subresource}"), format!("{plural}/*")];
                !wider.iter().any(|wide| {
                    wide != it
                        && all.contains(wide)
                        && (!subresource.is_empty() || *wide != format!("{plural}/*"))
                })
            });
            json!({"apiGroups": [group], "apiVersions": [version], "operations": operations, "resources": resources})
        };
        let mut selectors: BTreeMap<_, _> = self.source.selectors.iter().cloned().collect();
        let namespace =
            self.source.whole.policy.namespace().filter(|_| printer.dialect == Dialect::Native);
        if let Some(namespace) = namespace {
            let own = api::LabelSelectorRequirement {
                key: "kubernetes.io/metadata.name".into(),
                operator: "In".into(),
                values: Some(vec![namespace.into()]),
            };
            selectors
                .entry("namespaceSelector")
                .or_default()
                .match_expressions
                .get_or_insert_default()
                .push(own);
        }
        let mut rules: Vec<Value> = grouped.into_iter().map(rule).collect();
        // A selector lets every cluster-scoped object through.
        let scoped =
            rules.iter_mut().filter_map(Value::as_object_mut).filter(|_| namespace.is_some());
        scoped.for_each(|rule| _ = rule.insert("scope".into(), "Namespaced".into()));
        let selectors = selectors.into_iter().map(|(field, it)| (field.into(), json!(it)));
        selectors.chain([("resourceRules".into(), rules.into())]).collect::<Map<_, _>>().into()
    }

    fn exception_documents(
        &self,
        printer: &Printer<'_>,
        name: &str,
        policies: &[Value],
    ) -> Result<Vec<Value>, Refusal> {
        let references: Vec<_> = policies
            .iter()
            .map(|it| json!({"kind": it.get("kind"), "name": field_of(it, "name")}))
            .collect();
        let mut documents = Vec::new();
        for (exception, applies) in self.exceptions.iter().filter(|(_, it)| !it.is(false)) {
            if applies.mentions("variables") {
                return Err(exception.refusal(
                    Refusal::new(Obstacle::Feature, "a context entry in an exception")
                        .at("conditions"),
                ));
            }
            // Kanon also tries such an exception on the Pod that a controller would make.
            let is_itself = Code::from(!(printer.uses_autogen && applies.mentions("object")))
                .or(Code::name("object").field("kind").equals(request("kind").field("kind")));
            // It would also count for a policy of this name in another namespace.
            let namespace =
                self.source.whole.policy.namespace().map(|it| self.scope.namespace().equals(it));
            let applies = Code::all(namespace.into_iter().chain([applies.clone(), is_itself]));
            let name = format!("{}-{name}", field_of(exception.document, "name"));
            let metadata = metadata::kept(exception.document, &name, Dialect::Cel)?;
            let conditions = [json!({"name": "excepted", "expression": applies.print()})];
            let spec = json!({"policyRefs": references, "matchConditions": conditions});
            documents.push(json!({"apiVersion": CEL_VERSION, "kind": "PolicyException", "metadata": metadata, "spec": spec}));
        }
        Ok(documents)
    }
}
