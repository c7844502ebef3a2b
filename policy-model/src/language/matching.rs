//! `match` and `exclude`.

pub(crate) mod constraints;
mod filter;
mod places;

use self::{
    constraints::Selectors,
    filter::{Filter, Reading},
};
use crate::{
    language::{compiler::Compiler, invalid::Invalid},
    lookup::lookups::LookupError,
    resource::{document, interest::Interest, request::Operation},
    runtime::{rule_info::Action, view::View},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Matcher {
    include: Clause,
    exclude: Option<Clause>,
    selectors: Selectors,
    /// Another that must match as well.
    within: Option<Box<Matcher>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Clause {
    every: bool,
    filters: Vec<Filter>,
}

impl Matcher {
    pub fn compile(
        c: &mut Compiler,
        include: &api::MatchResources,
        exclude: Option<&api::MatchResources>,
    ) -> Result<Self, Invalid> {
        let include = c.at("match", |c| Clause::compile(c, include))?;
        if include.filters.is_empty() {
            return c.at("match", |c| Err(c.invalid("it must state what to match")));
        }
        let exclude = c.optional("exclude", exclude, Clause::compile)?;
        Ok(Self {
            include,
            exclude: exclude.filter(|clause| !clause.filters.is_empty()),
            selectors: Selectors::default(),
            within: None,
        })
    }

    /// For an exception with an empty `match`, and for a rule for JSON payloads.
    pub fn everything() -> Self {
        let include = Clause { every: true, filters: Vec::new() };
        Self { include, exclude: None, selectors: Selectors::default(), within: None }
    }

    pub fn matches(&self, view: &View<'_>) -> Result<bool, LookupError> {
        let mut pod_operations = view.pod_operations();
        if view.replayed {
            return self.matches_as(view, pod_operations.next().map(|_| Operation::Create));
        }
        if self.matches_as(view, pod_operations.next())? {
            return Ok(true);
        }
        pod_operations.next().map_or(Ok(false), |operation| self.matches_as(view, Some(operation)))
    }

    fn matches_as(
        &self,
        view: &View<'_>,
        pod_operation: Option<Operation>,
    ) -> Result<bool, LookupError> {
        // A scan has no user. A `match` on users then holds, and an `exclude` on users does not.
        let strict = Reading {
            object: view.subject(),
            pod_operation,
            without_user: false,
            prevents_deletion: false,
        };
        let excluding = Reading { prevents_deletion: view.rule.action == Action::Delete, ..strict };
        Ok(self.includes(view, Reading { without_user: !view.replayed, ..strict })?
            && !self.exclude.as_ref().map_or(Ok(false), |clause| clause.holds(view, excluding))?
            && self.selectors.hold(view)?
            && self.within.as_ref().map_or(Ok(true), |it| it.matches_as(view, pod_operation))?)
    }

    /// A validate rule also judges the update that takes an object out of its selection, or a
    /// protected object could be freed by dropping its label.
    fn includes(&self, view: &View<'_>, reading: Reading<'_>) -> Result<bool, LookupError> {
        if self.include.holds(view, reading)? {
            return Ok(true);
        }
        if view.operation() != Operation::Update
            || view.rule.action != Action::Validate
            || !self.include.filters.iter().any(Filter::selects_by_metadata)
        {
            return Ok(false);
        }
        let old = view.request().old_object.get();
        let changed = document::labels(old) != document::labels(reading.object)
            || document::annotations(old) != document::annotations(reading.object);
        Ok(changed
            && !old.is_null()
            && self.include.holds(view, Reading { object: old, ..reading })?)
    }

    /// Like [`Self::matches`], but for an exception: a filter on users holds only for a user that
    /// is known, and only the labels that will be stored count.
    pub fn matches_known_user(&self, view: &View<'_>) -> Result<bool, LookupError> {
        let pod_operation = view.pod_operations().next();
        let reading = Reading {
            object: view.subject(),
            pod_operation,
            without_user: false,
            prevents_deletion: false,
        };
        self.include.holds(view, reading)
    }

    pub fn names_users(&self) -> bool {
        self.include
            .filters
            .iter()
            .chain(self.exclude.iter().flat_map(|it| &it.filters))
            .any(Filter::names_users)
    }

    /// A role that can never match, since it lacks its namespace.
    pub fn bare_role(&self) -> Option<&String> {
        let filters =
            self.include.filters.iter().chain(self.exclude.iter().flat_map(|it| &it.filters));
        filters.flat_map(|filter| &filter.roles).find(|role| !role.contains(':'))
    }

    pub fn names_namespaces(&self) -> bool {
        self.include.filters.iter().any(|filter| !filter.namespaces.is_empty())
    }

    /// The requests that may match. Without kinds there would be no webhook to send them.
    pub fn required_interests(
        &self,
        c: &mut Compiler,
        default_operations: &[Operation],
    ) -> Result<Vec<Interest>, Invalid> {
        if self.include.filters.iter().all(|filter| filter.kinds.is_empty()) {
            return c.at("match", |c| {
                Err(c.invalid("at least one element must be specified in a kind block"))
            });
        }
        Ok(self.interests(default_operations))
    }

    pub fn interests(&self, default_operations: &[Operation]) -> Vec<Interest> {
        let Clause { every, filters } = &self.include;
        let mut interests = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for filter in filters {
            let constraints =
                if *every { filters.as_slice() } else { std::slice::from_ref(filter) };
            let listed = constraints.iter().any(|filter| !filter.operations.is_empty());
            let candidates = if listed { &Operation::ALL } else { default_operations };
            let operations: Vec<_> = (candidates.iter().copied())
                .filter(|operation| constraints.iter().all(|filter| filter.allows(*operation)))
                .filter(|operation| !self.always_excludes(*operation))
                .collect();
            for kinds in &filter.kinds {
                let interest = Interest { kinds: kinds.clone(), operations: operations.clone() };
                if !operations.is_empty() && seen.insert(interest.clone()) {
                    interests.push(interest);
                }
            }
        }
        interests.shrink_to_fit();
        interests
    }

    fn always_excludes(&self, operation: Operation) -> bool {
        let excludes =
            |filter: &Filter| filter.states_only_operations() && filter.allows(operation);
        self.exclude.as_ref().is_some_and(|Clause { every, filters }| match every {
            true => !filters.is_empty() && filters.iter().all(excludes),
            false => filters.iter().any(excludes),
        })
    }
}

impl Clause {
    fn compile(c: &mut Compiler, source: &api::MatchResources) -> Result<Self, Invalid> {
        let direct = api::ResourceFilter {
            resources: source.resources.clone(),
            roles: source.roles.clone(),
            cluster_roles: source.cluster_roles.clone(),
            subjects: source.subjects.clone(),
        };
        let filters = match (source.any.is_empty(), source.all.is_empty()) {
            (false, false) => return Err(c.invalid("any and all cannot be used together")),
            (true, true) => vec![Filter::compile(c, &direct)?],
            _ if Filter::compile(c, &direct)?.is_some() => {
                return Err(
                    c.invalid("beside any or all, resources and users go inside their entries")
                );
            }
            (false, true) => c.each("any", &source.any, Filter::compile)?,
            (true, false) => c.each("all", &source.all, Filter::compile)?,
        };
        let every = !source.all.is_empty();
        // An empty filter matches nothing.
        let hopeless = every && filters.iter().any(Option::is_none);
        let mut filters: Vec<_> = filters.into_iter().flatten().filter(|_| !hopeless).collect();
        filters.shrink_to_fit();
        Ok(Self { every, filters })
    }

    fn holds(&self, view: &View<'_>, reading: Reading<'_>) -> Result<bool, LookupError> {
        for filter in &self.filters {
            if filter.holds(view, reading)? != self.every {
                return Ok(!self.every);
            }
        }
        Ok(self.every)
    }
}
