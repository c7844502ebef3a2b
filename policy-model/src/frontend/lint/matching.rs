//! `match`, `exclude` and `matchConstraints`: their kinds, and what keeps them from ever holding.

use expr::{did_you_mean, wildcard};
use serde_json::Value;

use super::{
    kinds::Matched,
    walk::{Walk, stated, text, texts},
};
use crate::{
    language::warning::Code,
    resource::{kinds::Served, request::Operation},
};

const SELECTOR_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

/// One entry of a clause.
struct Filter<'v> {
    source: &'v Value,
    /// `None` if it names no kind.
    kinds: Option<Matched>,
}

/// The entries of a `match` or `exclude`.
pub(super) fn filters(clause: &Value) -> impl Iterator<Item = &Value> {
    let listed = ["any", "all"].into_iter().filter_map(|key| clause.get(key)?.as_array());
    listed.flatten().chain(stated(clause, "resources").map(|_| clause))
}

/// Whether an entry names nothing but kinds and `others`.
pub(super) fn names_only(filter: &Value, others: &[&str]) -> bool {
    let only = |holder: &Value, keys: &[&str]| {
        let mut all = holder.as_object().into_iter().flat_map(|it| it.keys());
        all.all(|key| keys.contains(&key.as_str()) || stated(holder, key).is_none())
    };
    only(filter, &["resources"])
        && filter.get("resources").is_none_or(|it| only(it, &[&["kinds"], others].concat()))
}

fn connects(served: &Served) -> bool {
    !served.subresource.is_empty() && served.carried().kind.ends_with("Options")
}

impl Walk<'_> {
    /// The kinds that the `match` of a rule, a cleanup policy or an exception is for.
    pub fn matched(&mut self, holder: &Value) -> Matched {
        let included = self.field(holder, "match", Self::clause);
        let excluded = self.field(holder, "exclude", Self::clause);
        let uses = |clause, key| holder.get(clause).and_then(|it| stated(it, key)).is_some();
        let mut matched = Matched::default();
        let named = || included.iter().filter_map(|it| it.kinds.as_ref());
        named().for_each(|kinds| matched.add(kinds.clone()));
        let is_closed = |it: &&Matched| !it.is_open();
        if uses("match", "all") {
            let mut closed = named().filter(is_closed);
            let common = closed
                .next()
                .map(|first| closed.fold(first.served.clone(), |common, it| &common & &it.served));
            if common.is_some_and(|it| it.is_empty()) {
                self.at("match", |w| {
                    w.report(Code::NeverMatches, "no object has the kinds of every entry of `all`")
                        .on_key()
                        .help("to match each of them, use `any`".to_owned());
                });
            }
        } else if included.iter().any(|it| it.kinds.is_none()) {
            matched.add(Matched::open());
        }
        let covers = |filter: &Filter<'_>, served: &Served| {
            let listed =
                |key| filter.source.get("resources").map(|it| texts(it, key)).unwrap_or_default();
            let is_among = filter.kinds.as_ref().is_none_or(|it| it.served.contains(served));
            let is_anywhere = listed("namespaces").contains(&"*");
            names_only(filter.source, if is_anywhere { &["namespaces"] } else { &[] })
                && (is_anywhere || filter.kinds.is_some())
                && (is_among || listed("kinds") == ["*"])
        };
        if !uses("exclude", "all") && matched.all(|it| excluded.iter().any(|own| covers(own, it))) {
            self.at("exclude", |w| {
                w.report(Code::NeverMatches, "it excludes every kind that is matched").on_key();
            });
        }
        matched
    }

    fn clause<'v>(&mut self, clause: &'v Value) -> Vec<Filter<'v>> {
        let mut filters = Vec::new();
        for key in ["any", "all"] {
            self.each(clause, key, |w, source| filters.push(w.filter(source)));
        }
        filters.extend(stated(clause, "resources").map(|_| self.filter(clause)));
        filters
    }

    fn filter<'v>(&mut self, source: &'v Value) -> Filter<'v> {
        let kinds = self.field(source, "resources", |w, resources| {
            let mut matched = Matched::default();
            w.each(resources, "kinds", |w, kind| matched.add(w.kind(kind)));
            w.operations(resources, &matched);
            w.selectors(resources);
            let needs_namespace = texts(resources, "namespaces");
            if !needs_namespace.is_empty()
                && !needs_namespace.iter().any(|it| wildcard::matches(it, ""))
                && matched.all(|it| !it.namespaced && !it.gvk.is_core("Namespace"))
            {
                w.at("namespaces", |w| {
                    w.report(Code::NeverMatches, "these kinds are in no namespace").on_key();
                });
            }
            stated(resources, "kinds").map(|_| matched)
        });
        Filter { source, kinds }
    }

    /// The kinds that Kubernetes' form of a match is for.
    pub fn constraints(&mut self, constraints: &Value) -> Matched {
        let mut matched = Matched::default();
        let mut excluded = Matched::default();
        self.each(constraints, "resourceRules", |w, rule| {
            let kinds = w.resource_rule(rule);
            w.operations(rule, &kinds);
            let scope = text(rule, "scope");
            if kinds.all(|it| scope == if it.namespaced { "Cluster" } else { "Namespaced" }) {
                w.at("scope", |w| {
                    _ = w.report(Code::NeverMatches, "these resources have the other scope")
                });
            }
            matched.add(kinds);
        });
        self.each(constraints, "excludeResourceRules", |w, rule| {
            let kinds = w.resource_rule(rule);
            if stated(rule, "resourceNames").is_none() && texts(rule, "operations") == ["*"] {
                excluded.add(kinds);
            }
        });
        if matched.all(|it| excluded.served.contains(it)) {
            self.at("excludeResourceRules", |w| {
                w.report(Code::NeverMatches, "it excludes every resource that is matched").on_key();
            });
        }
        self.selectors(constraints);
        matched
    }

    fn operations(&mut self, holder: &Value, kinds: &Matched) {
        let operations = texts(holder, "operations");
        let message = match operations.as_slice() {
            ["CONNECT"] if kinds.all(|it| !connects(it)) => {
                "no request for these kinds is a CONNECT"
            }
            [_, ..]
                if !operations.iter().any(|it| matches!(*it, "*" | "CONNECT"))
                    && kinds.all(connects) =>
            {
                "every request for these kinds is a CONNECT"
            }
            _ => return,
        };
        self.at("operations", |w| _ = w.report(Code::NeverMatches, message).on_key());
    }

    /// Warns of a precondition that asks for an operation which the rule is never sent.
    pub fn operations_in_preconditions(&mut self, rule: &Value) {
        let listed =
            |filter: &Value| filter.get("resources").map(|it| texts(it, "operations").join(" "));
        let matched: Option<Vec<_>> =
            rule.get("match").into_iter().flat_map(filters).map(listed).collect();
        let Some(matched) =
            matched.filter(|all| !all.is_empty() && all.iter().all(|it| !it.is_empty()))
        else {
            return;
        };
        let matched = matched.join(" ");
        let check = |w: &mut Self, condition: &Value| {
            let wanted = [texts(condition, "value"), vec![text(condition, "value")]].concat();
            let mut wanted = wanted.into_iter().filter(|it| !it.is_empty()).peekable();
            if text(condition, "key").replace(' ', "") == "{{request.operation}}"
                && matches!(text(condition, "operator"), "Equals" | "In" | "AnyIn" | "AllIn")
                && wanted.peek().is_some()
                && wanted.all(|it| Operation::parse(it).is_some() && !matched.contains(it))
            {
                w.at("value", |w| {
                    _ = w.report(Code::NeverMatches, "`match` leaves this operation out")
                });
            }
        };
        self.field(rule, "preconditions", |w, conditions| {
            w.items(conditions, check);
            w.each(conditions, "all", check);
        });
    }

    /// The label selectors in a map.
    pub fn selectors(&mut self, holder: &Value) {
        for key in ["selector", "namespaceSelector", "objectSelector"] {
            self.field(holder, key, |w, selector| {
                w.each(selector, "matchExpressions", |w, it| w.requirement(selector, it));
            });
        }
    }

    fn requirement(&mut self, selector: &Value, requirement: &Value) {
        let [key, operator] = ["key", "operator"].map(|it| text(requirement, it));
        let values = texts(requirement, "values");
        let demanded = selector.get("matchLabels").and_then(|it| it.get(key)?.as_str());
        let demanded = demanded.filter(|it| !wildcard::contains_wildcard(it));
        let contradicts = demanded.is_some_and(|value| match operator {
            "In" => !values.contains(&value),
            "NotIn" => values.contains(&value),
            _ => operator == "DoesNotExist",
        });
        self.at("operator", |w| {
            if contradicts {
                w.report(Code::NeverMatches, format!("it contradicts the `{key}` of matchLabels"));
            } else if !SELECTOR_OPERATORS.contains(&operator) && !operator.contains("{{") {
                w.report(
                    Code::UnknownOperator,
                    format!("a selector has no operator `{operator}`"),
                )
                .help(did_you_mean(operator, SELECTOR_OPERATORS))
                .can_be_silenced = false;
            }
        });
    }
}
