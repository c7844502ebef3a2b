//! The front ends for both kinds of PolicyException.

use serde_json::Value;

use crate::{
    frontend::kinds::Form,
    language::{
        allowance::Allowance, cel::compiler::CelCompiler, compiler::Compiler,
        conditions::Conditions, invalid::Invalid, matching::Matcher,
        pod_security::exclusion::Exclusion,
    },
    policy::{
        exception::{Exception, tenant::Tenant},
        kind::PolicyKind,
    },
    resource::{cluster::Clusters, document::ObjectRef, kinds::Gvk, ttl},
};

impl Exception {
    /// Compiles a document of any kind in [`PolicyKind::EXCEPTIONS`], to count everywhere.
    pub fn compile(document: &Value) -> Result<Self, Invalid> {
        Self::compile_under(document, "*")
    }

    /// Compiles one that is confined to its namespace if it [is a tenant's](Self::is_tenants).
    pub fn compile_under(document: &Value, configured: &str) -> Result<Self, Invalid> {
        Self::compile_with(&mut Compiler::default(), document, configured)
    }

    pub(super) fn compile_with(
        compiler: &mut Compiler,
        document: &Value,
        configured: &str,
    ) -> Result<Self, Invalid> {
        let unknown = || {
            Invalid::new(
                "kind",
                format_args!("{} is not a kind of exception that Kanon knows", Gvk::of(document)),
            )
        };
        let kind = PolicyKind::of(PolicyKind::EXCEPTIONS, document).ok_or_else(unknown)?;
        let reference = ObjectRef::of(document);
        let namespace =
            Some(&*reference.namespace).filter(|it| !it.is_empty()).unwrap_or("default");
        let tenant =
            Self::is_tenants(namespace, configured).then(|| Tenant::of(document, namespace));
        let tenant = tenant.transpose()?;
        let clusters = Clusters::of(document);
        clusters.check(tenant.is_some())?;
        let ttl = ttl::expiry(document).map_err(|cause| Invalid::new("metadata.labels", cause))?;
        let spec = document.get("spec").unwrap_or(&Value::Null);
        let exception = compiler.at("spec", |c| match Form::of(kind) {
            Some(Form::CelException) => c.decode(spec).and_then(|spec| for_policies(c, spec)),
            _ => c.decode(spec).and_then(|spec| for_rules(c, spec)),
        })?;
        if tenant.is_some() {
            Tenant::check_reads(compiler)?;
        }
        let generation =
            document.pointer("/metadata/generation").and_then(Value::as_i64).unwrap_or_default();
        Ok(Self {
            reference,
            tenant,
            clusters,
            expiry: exception.expiry.into_iter().chain(ttl).min(),
            generation,
            needs: compiler.needs,
            namespaces_read: compiler.namespaces_read.iter().cloned().collect(),
            paths: std::mem::take(&mut compiler.paths),
            ..exception
        })
    }
}

fn for_rules(c: &mut Compiler, spec: api::PolicyExceptionSpec) -> Result<Exception, Invalid> {
    c.each("exceptions", &spec.exceptions, |c, rules| {
        c.required_text("policyName", Some(&rules.policy_name))
    })?;
    let matcher = if spec.r#match == Default::default() {
        Matcher::everything()
    } else {
        Matcher::compile(c, &spec.r#match, None)?
    };
    let in_scans = spec.background.unwrap_or(true);
    if in_scans && c.needs.user {
        return c.at("match", |c| {
            Err(c.invalid("a scan has no user to match: set spec.background=false"))
        });
    }
    Ok(Exception {
        matcher: Some(matcher),
        conditions: Conditions::compile(c, "conditions", spec.conditions.as_ref())?,
        not_in_scans: !in_scans,
        allowance: Allowance {
            pod_security: c.each("podSecurity", &spec.pod_security, |c, source| {
                Exclusion::compile(source).map_err(|cause| c.invalid(cause))
            })?,
            ..Allowance::default()
        },
        rules: spec.exceptions,
        ..Exception::default()
    })
}

fn for_policies(
    c: &mut Compiler,
    spec: api::cel::PolicyExceptionSpec,
) -> Result<Exception, Invalid> {
    if spec.policy_refs.is_empty()
        || spec.policy_refs.iter().any(|it| it.name.is_empty() || it.kind.is_empty())
    {
        return c.at("policyRefs", |c| {
            Err(c.invalid("it must name a policy, each with its kind and name"))
        });
    }
    let mut cel_compiler = CelCompiler::new(c, &[])?;
    cel_compiler.gate(c, "matchConditions", &spec.match_conditions)?;
    Ok(Exception {
        policies: spec.policy_refs,
        cel: cel_compiler.cel,
        expiry: spec.expires_at.map(|time| time.0),
        allowance: Allowance {
            images: spec.images,
            values: spec.allowed_values,
            pod_security: Vec::new(),
        },
        passes: spec.report_result == Some(api::cel::ExceptionResult::Pass),
        properties: spec.properties,
        ..Exception::default()
    })
}
