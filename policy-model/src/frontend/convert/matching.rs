//! `match` and `exclude` as tests, for what resource rules cannot say.

use api::{LabelSelector, MatchResources, ResourceDescription, ResourceFilter};
use expr::{Shape, wildcard::contains_wildcard};

use super::{
    Obstacle, Refusal,
    code::Code,
    kinds::Resource,
    scope::{Scope, State, optional},
    term::{Origin, Term, stream::Stream},
    text,
};
use crate::resource::request::Operation;

/// The filters of a clause.
pub(super) struct Clause {
    pub every: bool,
    pub filters: Vec<Filter>,
}

pub(super) struct Filter {
    pub field: String,
    pub source: ResourceFilter,
    pub description: ResourceDescription,
    pub kinds: Vec<Resource>,
}

/// Whether a filter on users holds where nobody asked, as in a scan.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WithoutUser {
    Holds,
    Fails,
}

impl Clause {
    pub fn read(
        source: &MatchResources,
        kinds: &dyn Fn(&str) -> Result<Vec<Resource>, Refusal>,
    ) -> Result<Self, Refusal> {
        let MatchResources { any, all, resources, roles, cluster_roles, subjects } = source.clone();
        let every = !all.is_empty();
        let group = if every { "all" } else { "any" };
        let listed =
            any.into_iter().chain(all).enumerate().map(|(at, it)| (format!("{group}[{at}]"), it));
        let direct = (String::new(), ResourceFilter { resources, roles, cluster_roles, subjects });
        let mut filters = Vec::new();
        for (field, source) in listed.chain([direct]) {
            let description = source.resources.clone().unwrap_or_default();
            if description == Default::default() && !names_users(&source) {
                // An empty filter matches nothing.
                if every && !field.is_empty() {
                    return Ok(Self { every: false, filters: Vec::new() });
                }
                continue;
            }
            let named = description.kinds.iter().map(|it| kinds(it)).collect::<Result<Vec<_>, _>>();
            let named = named.map_err(|it| it.at("resources.kinds").at(&field))?;
            filters.push(Filter { field, source, description, kinds: named.concat() });
        }
        Ok(Self { every, filters })
    }

    /// Whether kinds and operations say it all.
    pub fn is_plain(&self) -> bool {
        let is_plain = |it: &Filter| {
            let rest = ResourceDescription {
                kinds: Vec::new(),
                operations: Vec::new(),
                ..it.description.clone()
            };
            rest == Default::default() && !names_users(&it.source)
        };
        !self.every && self.filters.iter().all(is_plain)
    }
}

impl Filter {
    pub fn allows(&self, operation: Operation) -> bool {
        let listed = &self.description.operations;
        listed.is_empty() || listed.iter().any(|it| it.as_str() == operation.as_str())
    }
}

fn names_users(filter: &ResourceFilter) -> bool {
    !(filter.subjects.is_empty() && filter.roles.is_empty() && filter.cluster_roles.is_empty())
}

impl Scope<'_> {
    /// A rule also judges the update that takes an object out of its selection.
    pub fn included(&self, clause: &Clause) -> Result<Code, Refusal> {
        let without_user =
            if self.state == State::New { WithoutUser::Holds } else { WithoutUser::Fails };
        let now = self.clause(clause, &self.subject(), without_user)?;
        let by_metadata = |it: &Filter| {
            it.description.selector.is_some() || !it.description.annotations.is_empty()
        };
        if self.state != State::New || !clause.filters.iter().any(by_metadata) {
            return Ok(now);
        }
        let before = self.clause(clause, &self.old_object().assumed(), without_user)?;
        Ok(now.or(self.is_operation(|it| it == Operation::Update).and(before)))
    }

    pub fn clause(
        &self,
        clause: &Clause,
        object: &Term,
        without_user: WithoutUser,
    ) -> Result<Code, Refusal> {
        let test = |it: &Filter| {
            let user =
                self.user_test(&it.source, without_user).map_err(|cause| cause.at(&it.field))?;
            Ok(self.filter(it, object).and(user))
        };
        let tests = clause.filters.iter().map(test).collect::<Result<Vec<_>, Refusal>>()?;
        Ok(if clause.every { Code::all(tests) } else { Code::any(tests).listed() })
    }

    fn filter(&self, filter: &Filter, object: &Term) -> Code {
        let description = &filter.description;
        let kinds = &self.unit.kinds;
        let metadata = |key: &str| match object.requires("metadata") {
            true => object.field("metadata").assumed().field(key),
            false => object.field("metadata").field(key),
        };
        let name = match object.requires("metadata") {
            true => metadata("name").or(""),
            false => optional("name"),
        };
        let is_namespace = self.is_namespace();
        let names = description.name.iter().filter(|it| !it.is_empty()).chain(&description.names);
        let among = |text: &Code, patterns: &[String]| {
            Code::from(patterns.is_empty()).or(text::matches_any(text, patterns))
        };
        let annotated = description
            .annotations
            .iter()
            .map(|(key, value)| self.has_entry(&metadata("annotations"), key, value));
        let in_namespace = |selector| {
            (!is_namespace.clone()).and(self.selects(selector, &self.namespace_labels()))
        };
        Code::all([
            Code::from(filter.kinds.is_empty()).or(kinds.is_among(&filter.kinds)),
            self.is_operation(|it| filter.allows(it)),
            among(&name, &names.cloned().collect::<Vec<_>>()),
            among(&is_namespace.choose(&name, self.namespace()), &description.namespaces),
            Code::all(annotated),
            Code::all(description.selector.iter().map(|it| self.selects(it, &metadata("labels")))),
            Code::all(description.namespace_selector.iter().map(in_namespace)),
        ])
    }

    pub fn is_namespace(&self) -> Code {
        self.unit
            .kinds
            .is_among(&Resource::named("v1/Namespace", self.unit.catalog).unwrap_or_default())
    }

    pub fn namespace_labels(&self) -> Term {
        let namespace = Term::new(
            Code::name("namespaceObject"),
            self.unit.catalog.core("Namespace"),
            Origin::Request,
        );
        let exists = Code::from(self.unit.kinds.all_namespaced())
            .or(namespace.base.compare("!=", Code::null()));
        namespace.field("metadata").field("labels").only_if(&exists)
    }

    pub fn selects(&self, selector: &LabelSelector, labels: &Term) -> Code {
        let entries = selector
            .match_labels
            .iter()
            .flatten()
            .map(|(key, value)| self.has_entry(labels, key, value));
        let requirements = selector.match_expressions.iter().flatten().map(|it| {
            let values: Vec<_> = it.values.iter().flatten().map(String::as_str).collect();
            let label = labels.field(&it.key);
            let listed = |value: Code| value.among(values.iter().map(|it| Code::from(*it)));
            let found = match values.as_slice() {
                [] => label.is_present(),
                _ if values.contains(&"") => label.is_present().and(listed(label.value())),
                _ => listed(label.or("")),
            };
            if matches!(it.operator.as_str(), "NotIn" | "DoesNotExist") { !found } else { found }
        });
        Code::all(entries.chain(requirements))
    }

    fn has_entry(&self, map: &Term, key: &str, value: &str) -> Code {
        if contains_wildcard(key) {
            return self.closed(|| {
                let keys = Stream::of_keys(map, self.fresh("key"));
                let own = keys.item.value();
                keys.exists(
                    text::matches(&own, key).and(text::matches(&map.value().index(&own), value)),
                )
            });
        }
        let entry = Term { shape: Shape::Text, ..map.field(key) };
        match expr::wildcard::matches(value, "") {
            true => entry.is_present().and(text::matches(&entry.value(), value)),
            false => text::matches(&entry.or(""), value),
        }
    }

    fn user_test(
        &self,
        filter: &ResourceFilter,
        without_user: WithoutUser,
    ) -> Result<Code, Refusal> {
        let roles = [("roles", &filter.roles), ("clusterRoles", &filter.cluster_roles)];
        if let Some((field, _)) = roles.iter().find(|(_, names)| !names.is_empty()) {
            return Err(Refusal::new(Obstacle::Roles, format_args!("`{field}`")).at(field));
        }
        if filter.subjects.is_empty() || self.state == State::Replayed {
            return Ok(filter.subjects.is_empty().into());
        }
        let (groups, users): (Vec<_>, Vec<_>) =
            filter.subjects.iter().partition(|it| it.kind == "Group");
        let groups: Vec<_> = groups.iter().map(|it| it.name.clone()).collect();
        let name_of = |it: &&api::Subject| match (it.kind.as_str(), &it.namespace) {
            ("ServiceAccount", Some(namespace)) => {
                format!("system:serviceaccount:{namespace}:{}", it.name)
            }
            _ => it.name.clone(),
        };
        let users: Vec<_> = users.iter().map(name_of).collect();
        let name = self.user().field("username").or("");
        let in_group = self.user().field("groups").or(Code::list([]));
        let fits = text::matches_any(&name, &users)
            .or(in_group.exists("group", text::matches_any(&Code::name("group"), &groups)));
        let fits_nobody = users.iter().any(|it| expr::wildcard::matches(it, ""));
        Ok(match without_user {
            WithoutUser::Holds => fits.or(name.equals("")),
            WithoutUser::Fails => Code::from(!fits_nobody).or(!name.equals("")).and(fits),
        })
    }
}
