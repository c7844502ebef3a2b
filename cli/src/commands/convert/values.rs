//! Rewrites a test's values for the converted policies.

use std::collections::BTreeSet;

use cluster::object;
use policy_model::ObjectRef;
use serde_json::{Map, Value, json};

use super::conversion::Rule;

const LOOKUPS: [&str; 4] = ["configMap", "apiCall", "globalReference", "imageRegistry"];
const ACCOUNT: [&str; 2] = ["serviceAccountNamespace", "serviceAccountName"];

/// The same values under the new policies' names. The entries of the policies in `kept` stay too.
pub fn convert(values: &Value, rules: &[Rule], kept: &[ObjectRef]) -> Value {
    let mut converted = values.clone();
    let entries = object::items(values, "/policies");
    let is_kept = |entry: &&Value| kept.iter().any(|policy| names(entry, policy));
    let mut policies: Vec<_> = entries.iter().filter(is_kept).cloned().collect();
    for rule in rules {
        let resources = of_policy(values, rule).flat_map(|it| object::items(it, "/resources"));
        let resources = resources.map(|entry| {
            json!({"name": object::text(entry, "/name"), "values": renamed(entry.get("values"), rule)})
        });
        let resources: Vec<_> = resources.collect();
        let own: Map<_, _> =
            of_rule(values, rule).flat_map(|it| renamed(it.get("values"), rule)).collect();
        let mut entry = Map::new();
        entry.extend((!resources.is_empty()).then(|| ("resources".into(), resources.into())));
        // The only rule of a CEL policy has no name.
        entry.extend((!own.is_empty()).then(|| ("rules".into(), json!([{"values": own}]))));
        for policy in rule.policies().filter(|_| !entry.is_empty()) {
            let name = [("name".into(), key(&policy).into())];
            policies.push(entry.clone().into_iter().chain(name).collect());
        }
        if let Some(Value::Object(global)) = converted.get_mut("globalValues") {
            global.extend(renamed(values.get("globalValues"), rule));
        }
    }
    if let Some(entries) = converted.get_mut("policies") {
        *entries = policies.into();
    }
    converted
}

/// A value that the rule's test gives, and that nothing in the converted policy takes.
pub fn stranded(values: &Value, rule: &Rule) -> Option<String> {
    let resources = of_policy(values, rule).flat_map(|it| object::items(it, "/resources"));
    let maps = resources.chain(of_rule(values, rule)).filter_map(|it| it.get("values"));
    let mut paths = maps.chain(values.get("globalValues")).flat_map(keys);
    let mut by_element =
        of_rule(values, rule).filter_map(|it| it.get("foreachValues")).flat_map(keys);
    let is_stranded = |path: &&String| {
        let name = split(path).0;
        name == "images"
            || source(rule).is_some_and(|it| looks_up(it, name)) && variable(rule, name).is_none()
    };
    by_element.next().or_else(|| paths.find(is_stranded)).cloned()
}

/// The paths of the values that stand in for CEL variables.
pub fn variables(values: &Value) -> BTreeSet<String> {
    match values {
        Value::Object(map) => {
            let own = map.keys().filter(|it| it.starts_with("variables.")).cloned();
            own.chain(map.values().flat_map(variables)).collect()
        }
        Value::Array(items) => items.iter().flat_map(variables).collect(),
        _ => BTreeSet::new(),
    }
}

/// Replaces each text at that path with what it says as JSON.
pub fn decoded(values: Value, path: &str) -> Value {
    let field = |(key, value): (String, Value)| {
        let json = value.as_str().filter(|_| key == path).and_then(|it| it.parse().ok());
        (key, json.unwrap_or_else(|| decoded(value, path)))
    };
    match values {
        Value::Object(map) => map.into_iter().map(field).collect(),
        Value::Array(items) => items.into_iter().map(|it| decoded(it, path)).collect(),
        other => other,
    }
}

/// How a test names a policy.
pub fn key(policy: &ObjectRef) -> String {
    match policy.namespace.as_str() {
        "" => policy.name.clone(),
        namespace => format!("{namespace}/{}", policy.name),
    }
}

fn keys(map: &Value) -> impl Iterator<Item = &String> {
    map.as_object().into_iter().flat_map(Map::keys)
}

fn names(entry: &Value, policy: &ObjectRef) -> bool {
    let name = object::text(entry, "/name");
    name == policy.name || name == key(policy)
}

fn of_policy<'v>(values: &'v Value, rule: &Rule) -> impl Iterator<Item = &'v Value> {
    let policy = ObjectRef::of(&rule.policy.value);
    object::items(values, "/policies").iter().filter(move |entry| names(entry, &policy))
}

fn of_rule<'v>(values: &'v Value, rule: &Rule) -> impl Iterator<Item = &'v Value> {
    let entries = of_policy(values, rule).flat_map(|it| object::items(it, "/rules"));
    entries.filter(|entry| rule.is_named(object::text(entry, "/name")))
}

/// The values under the paths by which CEL knows them.
fn renamed(given: Option<&Value>, rule: &Rule) -> Map<String, Value> {
    let mut renamed = Map::new();
    for (path, value) in given.and_then(Value::as_object).into_iter().flatten() {
        let (name, rest) = split(path);
        let variable = variable(rule, name).map(|it| format!("variables.{it}{rest}"));
        renamed.insert(variable.unwrap_or_else(|| path.clone()), value.clone());
    }
    // CEL takes a service account from the user's name.
    let account = ACCOUNT.map(|it| renamed.remove(it));
    if account.iter().any(Option::is_some) {
        let [namespace, name] =
            account.each_ref().map(|it| it.as_ref().and_then(Value::as_str).unwrap_or("default"));
        let user = format!("system:serviceaccount:{namespace}:{name}");
        renamed.entry("request.userInfo.username").or_insert(user.into());
    }
    renamed
}

/// A dotted path's first key, and the rest with its dot.
fn split(path: &str) -> (&str, &str) {
    let (name, rest) =
        path.find('.').and_then(|at| path.split_at_checked(at)).unwrap_or((path, ""));
    (name.trim_matches('"'), rest)
}

fn source<'d>(rule: &Rule<'d>) -> Option<&'d Value> {
    let mut rules = object::items(&rule.policy.value, "/spec/rules").iter();
    rules.find(|it| object::text(it, "/name") == rule.name)
}

/// Whether a context entry of this name, at any depth, is a look-up. Values stand in only for those.
fn looks_up(part: &Value, name: &str) -> bool {
    match part {
        Value::Object(map) => {
            object::text(part, "/name") == name && LOOKUPS.iter().any(|it| map.contains_key(*it))
                || map.values().any(|it| looks_up(it, name))
        }
        Value::Array(items) => items.iter().any(|it| looks_up(it, name)),
        _ => false,
    }
}

/// The CEL variable that the look-up of this name became.
fn variable<'r>(rule: &'r Rule, name: &str) -> Option<&'r str> {
    source(rule).filter(|it| looks_up(it, name))?;
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let variables = rule.documents.iter().flat_map(|it| object::items(it, "/spec/variables"));
    let names = variables.map(|it| object::text(it, "/name"));
    names.filter(|it| letters(it) == letters(name)).min_by_key(|it| *it != name)
}
