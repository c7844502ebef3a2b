//! The variables that CEL sees.

use std::cell::OnceCell;

use expr::{Error, Fields, Val};
use serde_json::{Value, json};

use super::ActiveRule;
use crate::{language::scope::Scope, runtime::rule_info::AbsentUser};

pub(super) struct Root<'a> {
    active: &'a ActiveRule<'a>,
    object: Option<&'a Value>,
    params: &'a Value,
    request: Request<'a>,
    exceptions: OnceCell<Value>,
}

/// `request`, in which a scan has a user without a name.
struct Request<'a> {
    scope: Scope<'a>,
    nobody: OnceCell<Value>,
}

impl<'a> Root<'a> {
    pub fn new(active: &'a ActiveRule<'a>, object: Option<&'a Value>, params: &'a Value) -> Self {
        let request = Request { scope: active.scope.bare(), nobody: OnceCell::new() };
        Self { active, object, params, request, exceptions: OnceCell::new() }
    }

    fn exceptions(&self) -> Value {
        let allowances = || self.active.allowances.iter();
        json!({
            "allowedImages": allowances().flat_map(|it| &it.images).collect::<Vec<_>>(),
            "allowedValues": allowances().flat_map(|it| &it.values).collect::<Vec<_>>(),
        })
    }
}

impl Fields for Root<'_> {
    fn field(&self, name: &str) -> Result<Option<Val<'_>>, Error> {
        Ok(Some(match (name, self.object) {
            ("object", Some(object)) => object.into(),
            ("object" | "oldObject", _) => return self.request.field(name),
            ("request", _) => Val::Object(&self.request),
            ("params", _) => self.params.into(),
            ("cluster", _) => self.active.scope.view.env.config.cluster.document().into(),
            ("exceptions", _) => self.exceptions.get_or_init(|| self.exceptions()).into(),
            ("namespaceObject", _) => {
                let namespace = self.active.scope.view.env.namespace();
                namespace
                    .map_err(|error| Error::Lookup(error.to_string()))?
                    .map_or(Val::Null, Val::from)
            }
            _ => return Ok(self.active.library.and_then(|it| it.root(name)).map(Val::from)),
        }))
    }

    fn names(&self) -> Vec<&str> {
        super::ROOTS.into()
    }

    fn default_registry(&self) -> &str {
        self.active.scope.default_registry()
    }
}

impl Fields for Request<'_> {
    fn field(&self, name: &str) -> Result<Option<Val<'_>>, Error> {
        let found = match self.scope.given_in_request(name)? {
            None => self.scope.request().field(name)?,
            given => given,
        };
        let user = || match self.scope.view.rule.absent_user {
            AbsentUser::NoFields => json!({}),
            AbsentUser::EmptyFields => {
                json!({ "username": "", "uid": "", "groups": [], "extra": {} })
            }
        };
        let nobody = || self.nobody.get_or_init(user).into();
        Ok(found.or_else(|| (name == "userInfo").then(nobody)))
    }

    fn names(&self) -> Vec<&str> {
        let mut names = self.scope.request().names();
        names.retain(|name| !matches!(*name, "roles" | "clusterRoles"));
        names
    }
}
