//! What is carried through a compilation: the field at hand, the names in scope, and what the
//! expressions so far read.

use std::{collections::BTreeSet, fmt::Display, sync::Arc};

use expr::{JmesPath, JsonTemplate, Query, Reference, SyntaxError, Template};
use serde_json::Value;

use crate::{
    language::{
        access::{Access, Declared},
        invalid::Invalid,
        needs::{Needs, needs_of, reaches_managed_fields},
        paths::Paths,
        warning::{Code, Warning},
    },
    lookup::{privilege::Privilege, right::Right},
    resource::{kinds::KindSelector, selector::Selector},
};

const BUILT_IN: [&str; 5] =
    ["request", "images", "serviceAccountName", "serviceAccountNamespace", "cluster"];
const MAX_NESTING: usize = 32;

type DeclareLibrary = fn(&mut expr::cel::Env) -> Result<(), SyntaxError>;

#[derive(Default)]
pub(crate) struct Compiler {
    path: String,
    names: Vec<String>,
    element_depth: usize,
    /// What the current rule reads besides the object.
    pub needs: Needs,
    /// What has been read of the request since this was last taken.
    pub paths: Paths,
    /// What the current rule generates or mutates.
    pub accesses: Vec<Access>,
    /// What the current rule clones.
    pub sources: Vec<Access>,
    /// Whether the policy is confined to a namespace.
    pub namespaced: bool,
    /// What a namespaced policy needs of its author.
    pub declared: Declared,
    pub privilege: Privilege,
    /// See [`Self::name_registry`].
    pub registries: BTreeSet<String>,
    /// See [`Self::read_namespace`].
    pub namespaces_read: BTreeSet<String>,
    /// The context variables so far whose value or default is a text, each with that text.
    pub constants: Vec<(String, String)>,
    /// Whether any CEL so far reads `request` or `oldObject`.
    pub reads_request: bool,
    /// Whether CEL in the rule at hand reads `object`.
    pub reads_object: bool,
    /// Whether conditions compiled now treat an absent key as false.
    pub absent_is_false: bool,
    /// Declares the names and functions that CEL compiled now has besides the usual ones.
    pub library: Option<DeclareLibrary>,
    pub uses: Vec<Use>,
    /// The field of each condition so far.
    pub conditions: Vec<Arc<str>>,
    pub warnings: Vec<Warning>,
}

/// What a bare JMESPath expression is evaluated over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueryInput {
    /// The variables in scope.
    Variables,
    /// Other data, such as the reply to a call.
    Data,
}

/// How an expression is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// Inside `{{ }}`.
    Template,
    /// As the whole value of a field such as `jmesPath`.
    Bare,
}

/// A variable that a policy reads.
pub(crate) struct Use {
    /// The policy's field that reads it.
    pub field: String,
    pub reference: Reference,
    pub defined: bool,
    pub syntax: Syntax,
}

impl Compiler {
    pub fn new(namespaced: bool) -> Self {
        let privilege = if namespaced { Privilege::Tenant } else { Privilege::Cluster };
        Self { namespaced, privilege, ..Self::default() }
    }

    /// A new compiler for the same policy. Its warnings are dropped.
    pub fn fresh(&self) -> Self {
        Self::new(self.namespaced)
    }

    /// Notes what a namespaced policy will need of its author.
    pub fn declare_need(&mut self, note: impl FnOnce(&mut Declared)) {
        if self.namespaced {
            note(&mut self.declared);
        }
    }

    /// The same for one right, as far as no variable decides it.
    pub fn declare_right(&mut self, right: Option<Right>) {
        self.declare_need(|it| it.rights.extend(right.and_then(Right::without_variables)));
    }

    /// The path of the field at hand.
    pub fn field(&self) -> Arc<str> {
        self.path.as_str().into()
    }

    /// The same, for a field that is a condition.
    pub fn condition(&mut self) -> Arc<str> {
        let field = self.field();
        self.conditions.push(field.clone());
        field
    }

    pub fn invalid(&self, cause: impl Display) -> Invalid {
        Invalid::new(&self.path, cause)
    }

    pub fn malformed(&self, error: SyntaxError) -> Invalid {
        let invalid = self.invalid(&error);
        Invalid { syntax: Some(error.into()), ..invalid }
    }

    pub fn warn(&mut self, code: Code, text: impl Display) {
        self.warnings.push(Warning::new(code, &self.path, text));
    }

    /// Steps into a field, or into `[index]`.
    pub fn at<T>(&mut self, field: &str, inside: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        if length > 0 && !field.is_empty() && !field.starts_with('[') {
            self.path.push('.');
        }
        self.path.push_str(field);
        let result = inside(self);
        self.path.truncate(length);
        result
    }

    pub fn optional<S, T>(
        &mut self,
        field: &str,
        source: Option<S>,
        compile: impl FnOnce(&mut Self, S) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Invalid> {
        source.map(|source| self.at(field, |c| compile(c, source))).transpose()
    }

    pub fn each<S, T>(
        &mut self,
        field: &str,
        items: &[S],
        mut compile: impl FnMut(&mut Self, &S) -> Result<T, Invalid>,
    ) -> Result<Vec<T>, Invalid> {
        // `collect` would make room for at least four, and most lists of a policy have one.
        let mut compiled = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            compiled.push(self.at(&format!("{field}[{index}]"), |c| compile(c, item))?);
        }
        Ok(compiled)
    }

    pub fn declare(&mut self, name: &str) {
        self.names.push(name.into());
    }

    /// Names declared inside go out of scope afterwards.
    pub fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let count = self.names.len();
        let result = inside(self);
        self.names.truncate(count);
        result
    }

    /// Any name that is read inside counts as defined.
    pub fn leniently<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let count = self.uses.len();
        let result = inside(self);
        self.uses.iter_mut().skip(count).for_each(|it| it.defined = true);
        result
    }

    /// The scope of one element of a `foreach`; `inside` also gets its depth.
    pub fn for_element<T>(
        &mut self,
        inside: impl FnOnce(&mut Self, usize) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        let depth = self.element_depth;
        if depth == MAX_NESTING {
            return Err(
                self.invalid(format_args!("foreach nests deeper than {MAX_NESTING} levels"))
            );
        }
        self.element_depth += 1;
        let result = self.scoped(|c| {
            for name in ["element", "elementIndex"] {
                c.names.extend([name.into(), format!("{name}{depth}")]);
            }
            inside(c, depth)
        });
        self.element_depth = depth;
        result
    }

    /// Reads a typed part. An unknown field draws a warning, since an API server would drop it.
    pub fn decode<T: api::Decode>(&mut self, source: &Value) -> Result<T, Invalid> {
        let mut unknown = Vec::new();
        let decoded = T::decode(source, &mut unknown);
        for field in unknown {
            self.at(&field, |c| c.warn(Code::UnknownField, "unknown field, which has no effect"));
        }
        decoded.map_err(|(field, cause)| self.at(&field, |c| c.invalid(cause)))
    }

    pub fn timeout(&mut self, field: &str, seconds: Option<i32>) -> Result<Option<i32>, Invalid> {
        self.optional(field, seconds, |c, seconds| match seconds {
            1..=30 => Ok(seconds),
            _ => Err(c.invalid("the timeout value must be between 1 and 30 seconds")),
        })
    }

    pub fn kinds(&self, text: &str) -> Result<KindSelector, Invalid> {
        KindSelector::parse(text).ok_or_else(|| {
            self.invalid(format_args!(
                "{text:?} is not of the form [group/][version/]Kind[/subresource]"
            ))
        })
    }

    pub fn selector(
        &mut self,
        field: &str,
        source: Option<&api::LabelSelector>,
    ) -> Result<Option<Selector>, Invalid> {
        self.optional(field, source, |c, source| {
            Selector::new(source).map_err(|cause| c.invalid(cause))
        })
    }

    /// A string with variables; an absent one is empty.
    pub fn text(&mut self, field: &str, source: Option<&str>) -> Result<Template, Invalid> {
        self.at(field, |c| {
            let template = Template::compile(source.unwrap_or_default())
                .map_err(|error| c.malformed(error))?;
            c.read(template.references(), Syntax::Template);
            c.needs.clock |= template.uses_clock_or_random();
            c.needs.outside |= template.resolves_hosts();
            c.needs.managed_fields |= template.splices();
            Ok(template)
        })
    }

    pub fn optional_text(
        &mut self,
        field: &str,
        source: Option<&str>,
    ) -> Result<Option<Template>, Invalid> {
        source.filter(|text| !text.is_empty()).map(|text| self.text(field, Some(text))).transpose()
    }

    pub fn required_text(
        &mut self,
        field: &str,
        source: Option<&str>,
    ) -> Result<Template, Invalid> {
        self.optional_text(field, source)?
            .ok_or_else(|| self.at(field, |c| c.invalid("Required value")))
    }

    /// JSON with variables.
    pub fn json(&mut self, source: &Value) -> Result<JsonTemplate, Invalid> {
        let template = JsonTemplate::compile(source).map_err(|error| self.malformed(error))?;
        self.read(template.references(), Syntax::Template);
        self.needs.clock |= template.uses_clock_or_random();
        self.needs.outside |= template.resolves_hosts();
        self.needs.managed_fields |= template.splices();
        Ok(template)
    }

    /// A bare JMESPath expression.
    pub fn query(
        &mut self,
        field: &str,
        source: Option<&str>,
        input: QueryInput,
    ) -> Result<Option<Query>, Invalid> {
        let Some(template) = self.optional_text(field, source)? else { return Ok(None) };
        let Some(text) = template.as_literal() else {
            if input == QueryInput::Variables {
                self.read_unparsed(template.source());
            }
            return self.at(field, |c| {
                Query::compile(template.source()).map(Some).map_err(|error| c.malformed(error))
            });
        };
        self.at(field, |c| {
            let path = JmesPath::compile(text).map_err(|error| c.malformed(error))?;
            if input == QueryInput::Variables {
                c.read(path.references(), Syntax::Bare);
            }
            c.needs.clock |= path.uses_clock_or_random();
            c.needs.outside |= path.resolves_hosts();
            Ok(Some(path.into()))
        })
    }

    /// Notes what a CEL expression reads.
    pub fn read_program(&mut self, program: &expr::cel::Program) {
        self.needs.clock |= program.uses_clock_or_random();
        self.needs.outside |= program.uses_host();
        self.needs.service |= program.calls_service();
        program.images().iter().for_each(|image| self.name_registry(image));
        for reference in program.references() {
            self.read_path(&reference.path);
            let path: Vec<&str> = reference.path.iter().take(2).map(String::as_str).collect();
            self.reads_request |= matches!(*path, ["request" | "oldObject", ..]);
            self.reads_object |= matches!(*path, ["object", ..]);
            self.needs.namespace |= matches!(*path, ["namespaceObject", ..]);
            self.needs.cluster |= matches!(*path, ["cluster", ..]);
            self.needs = self.needs
                | match *path {
                    ["oldObject", ..] => needs_of(&["request", "oldObject"]),
                    ["request"] => {
                        Needs { user: true, operation: true, old_object: true, ..Needs::default() }
                    }
                    ["authorizer", ..] => Needs { user: true, operation: true, ..Needs::default() },
                    ["request", _] => needs_of(&path),
                    _ => Needs::default(),
                };
        }
    }

    /// Notes that anything beneath a chain of fields may be read.
    pub fn read_path(&mut self, chain: &[impl AsRef<str>]) {
        self.paths.add(chain);
        self.needs.managed_fields |= reaches_managed_fields(chain);
    }

    fn read(&mut self, references: Vec<Reference>, syntax: Syntax) {
        for reference in references {
            self.read_path(&reference.path);
            let path: Vec<&str> = reference.path.iter().take(2).map(String::as_str).collect();
            self.needs = self.needs | needs_of(&path);
            self.needs.cluster |= matches!(*path, ["cluster", ..]) && !self.is_declared("cluster");
            let defined = path.first().is_none_or(|root| {
                BUILT_IN.contains(root) || self.names.iter().any(|name| name == root)
            });
            self.uses.push(Use { field: self.path.clone(), reference, defined, syntax });
        }
    }

    /// An expression that is complete only at evaluation is searched as text.
    fn read_unparsed(&mut self, source: &str) {
        // A variable in it may name any field.
        self.read_path(&["request"]);
        self.needs.cluster |= !self.is_declared("cluster");
        for chain in source
            .split(|c: char| !c.is_alphanumeric() && c != '.')
            .filter(|chain| !chain.is_empty())
        {
            self.needs = self.needs | needs_of(&chain.split('.').take(2).collect::<Vec<_>>());
        }
    }

    /// Notes the registry that an image, a repository or a pattern for them spells out.
    pub fn name_registry(&mut self, reference: &str) {
        let Some((host, _)) = reference.trim().split_once('/') else { return };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-:[]".contains(c);
        if self.privilege == Privilege::Cluster && host.chars().all(is_plain) {
            self.registries.insert(host.into());
        }
    }

    /// Notes the namespace of a look-up or a clone's source, if the policy's text gives it.
    pub fn read_namespace(&mut self, namespace: &str) {
        let variable =
            namespace.strip_prefix("{{").and_then(|it| it.strip_suffix("}}")).map(str::trim);
        let constants = self.constants.iter().filter(|(name, _)| Some(&**name) == variable);
        let names = constants.map(|(_, text)| &**text).chain([namespace]);
        self.namespaces_read
            .extend(names.filter(|it| expr::cel::has_format("dns1123Label", it)).map(String::from));
    }

    /// Whether a name is in scope.
    pub fn is_declared(&self, name: &str) -> bool {
        self.names.iter().any(|it| it == name)
    }
}
