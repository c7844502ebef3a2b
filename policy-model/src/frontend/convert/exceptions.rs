//! The exceptions that name a rule, as tests.

use api::Decode;
use serde_json::Value;

use super::{
    Dialect, Obstacle, Refusal,
    code::Code,
    kinds::Resource,
    matching::{Clause, WithoutUser},
    pod_security::Exemption,
    scope::Scope,
};
use crate::{
    language::conditions::Ambiguity,
    policy::{compiled::Policy, exception::Exception, rule::Rule},
};

/// One that names the rule, or a rule that autogen derives from it.
pub(super) struct Named<'a> {
    pub document: &'a Value,
    position: usize,
    spec: api::PolicyExceptionSpec,
    /// The kinds of the rules that it names.
    kinds: Vec<Resource>,
    /// It exempts only from some Pod Security controls.
    pub is_partial: bool,
}

impl<'a> Named<'a> {
    /// `rules` are the rule and those derived from it, each with its kinds.
    pub fn find(
        documents: &'a [Value],
        policy: &Policy,
        rules: &[(&Rule, Vec<Resource>)],
        dialect: Dialect,
    ) -> Result<Vec<Self>, Refusal> {
        let mut found = Vec::new();
        for (position, document) in documents.iter().enumerate() {
            // One that does not compile excuses nothing.
            let Ok(exception) = Exception::compile(document) else { continue };
            let named: Vec<_> =
                rules.iter().filter(|(rule, _)| exception.names(policy, rule)).collect();
            let Some((rule, _)) = named.first() else { continue };
            let is_partial = exception.is_partial(rule);
            if exception.expiry().is_some() && (dialect == Dialect::Native || is_partial) {
                let refusal = Refusal::new(
                    Obstacle::Expiry,
                    format_args!("the expiry of {}", exception.reference()),
                );
                return Err(refusal.at("metadata.labels").in_exception(position));
            }
            let spec = api::PolicyExceptionSpec::decode(
                document.get("spec").unwrap_or(&Value::Null),
                &mut Vec::new(),
            );
            let spec = spec.map_err(|_| {
                Refusal::new(Obstacle::Invalid, exception.reference()).in_exception(position)
            })?;
            let kinds = named.iter().flat_map(|(_, kinds)| kinds.clone()).collect();
            found.push(Self { document, position, spec, kinds, is_partial });
        }
        Ok(found)
    }

    /// Whether it covers the request. An error in its conditions excuses nothing.
    pub fn applies(&self, scope: &Scope<'_>) -> Result<Code, Refusal> {
        let test = || {
            let clause =
                Clause::read(&self.spec.r#match, &|kind| Resource::named(kind, scope.unit.catalog));
            let matches = match self.spec.r#match == Default::default() {
                true => true.into(),
                false => clause
                    .and_then(|it| scope.clause(&it, &scope.subject(), WithoutUser::Fails))
                    .map_err(|it| it.at("match"))?,
            };
            let conditions = Scope { may_fail: false, ..scope.clone() }
                .conditions(self.spec.conditions.as_ref(), Ambiguity::Fails)
                .map_err(|it| it.at("conditions"))?;
            Ok(Code::all([
                scope.unit.kinds.is_among(&self.kinds),
                matches,
                conditions.sound(),
                conditions.fault.holds(),
            ]))
        };
        if self.spec.background == Some(false) && scope.unit.dialect == Dialect::Cel {
            scope.unit.assume("an exception with `background: false` now counts in scans too, unless it names users");
        }
        test().map_err(|it: Refusal| self.refusal(it))
    }

    pub fn refusal(&self, refusal: Refusal) -> Refusal {
        refusal.at("spec").in_exception(self.position)
    }

    pub fn exemptions(&self, scope: &Scope<'_>) -> Result<Vec<Exemption>, Refusal> {
        let applies = self.applies(scope)?;
        Ok(self.spec.pod_security.iter().map(|it| (it.clone(), applies.clone())).collect())
    }
}
