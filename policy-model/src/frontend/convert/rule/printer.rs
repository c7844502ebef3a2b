//! Prints a draft's expressions, with just the variables that they read.

use serde_json::{Map, Value, json};

use super::{
    draft::{Clause, Draft},
    old_violations::Excuse,
};
use crate::action::validate::existing::ephemeral::CONTAINERS;
use crate::frontend::{
    compile::{autogen::move_to_template, cel::autogen::is_controller},
    convert::{
        Dialect, Obstacle, Refusal,
        code::{Access, Code, Form},
        portable,
        scope::TEMPLATE,
        validation::PLAIN_MESSAGE,
    },
};

const OBJECTS: [&str; 2] = ["object", "oldObject"];

pub(super) struct Printer<'p> {
    draft: &'p Draft<'p>,
    pub dialect: Dialect,
    /// Whether the policy is for Pods alone, and its own autogen covers their controllers.
    pub uses_autogen: bool,
    /// For each of [`OBJECTS`], the variable that holds its Pod.
    pods: Vec<(Code, &'static str)>,
}

impl<'p> Printer<'p> {
    pub fn new(draft: &'p Draft<'p>, dialect: Dialect) -> Self {
        let scope = &draft.scope;
        let kinds = &scope.unit.kinds;
        let objects = [scope.object(), scope.old_object()];
        let pods = objects.iter().zip(OBJECTS).filter(|_| !kinds.controllers.is_empty());
        let pods = pods
            .map(|(object, name)| (scope.template_of(&object.renamed(name)).base, name))
            .collect();
        let mut printer = Self { draft, dialect, uses_autogen: false, pods };
        printer.uses_autogen = dialect == Dialect::Cel
            && !kinds.controllers.is_empty()
            && kinds.controllers.iter().all(|it| is_controller(&it.group, &it.plural))
            && printer.suits_autogen();
        let stated = scope.unit.variables.borrow().clone();
        for (position, (name, code)) in stated.iter().enumerate() {
            let is_pod = printer.pods.iter().any(|(pod, _)| *pod == variable(name));
            let prepared =
                printer.hoisted(&if is_pod { code.clone() } else { printer.resolved(code) });
            // Hoisting may find that it is the very variable.
            if prepared != variable(name)
                && let Some((_, code)) = scope.unit.variables.borrow_mut().get_mut(position)
            {
                *code = prepared;
            }
        }
        printer
    }

    /// The autogen of a ValidatingPolicy moves every `object.spec` and `object.metadata` but the
    /// name, so it must find just those that the rule's own autogen moves.
    fn suits_autogen(&self) -> bool {
        let draft = self.draft;
        let clauses = draft.validations.iter().flatten();
        let own = clauses.flat_map(|it| [&it.expression].into_iter().chain(&it.computed_message));
        let named = draft.conditions.iter().chain(&draft.annotations).map(|(_, it)| it);
        let roots: Vec<_> = own.chain(named).chain([&draft.enforced]).cloned().collect();
        let is_pod = |code: &Code| self.pods.iter().any(|(pod, _)| pod == code);
        let variables =
            self.read_by(&roots).into_iter().filter(|(name, _)| !is_pod(&variable(name)));
        let moved =
            |text: &str| move_to_template(text, &OBJECTS, &[TEMPLATE], &["namespace", "name"]);
        roots.into_iter().chain(variables.map(|(_, it)| it)).all(|code| {
            let marked = self.with_pods(&code, |object| format!("{object}.{TEMPLATE}"));
            let plain = self.with_pods(&code, str::to_owned);
            // An object that is chosen at run time is out of its sight.
            let is_chosen = |it: &Code| {
                *it.form() == Form::Choice && it.parts().contains(&Code::name("oldObject"))
            };
            !code.is_too_large()
                && !code.has_part(&is_chosen)
                && moved(&plain.print_flat()) == marked.print_flat()
        })
    }

    /// Puts `spell` of each object's name where its Pod is read.
    fn with_pods(&self, code: &Code, spell: impl Fn(&str) -> String + Copy) -> Code {
        code.rewrite(&mut |part| match (part.form(), part.parts()) {
            (Form::Verbatim(text), _) => {
                let text = OBJECTS.iter().fold(text.clone(), |text, it| {
                    text.replace(&format!("{it}.{TEMPLATE}"), &spell(it))
                });
                Some(Code::verbatim(&text))
            }
            (Form::Path(keys, Access::Strict), [base]) if *base == Code::name("variables") => {
                let (name, rest) = keys.split_first()?;
                let (_, object) = self.pods.iter().find(|(pod, _)| *pod == variable(name))?;
                let pod = variable(name);
                let spelled = spell(object);
                (spelled != pod.print()).then(|| Code::name(&spelled).path(rest, Access::Strict))
            }
            _ => None,
        })
    }

    fn resolved(&self, code: &Code) -> Code {
        let pod = |object: &str| {
            self.pods
                .iter()
                .find(|(_, own)| *own == object)
                .map_or(object.into(), |(pod, _)| pod.print())
        };
        if self.uses_autogen {
            self.with_pods(code, str::to_owned)
        } else {
            self.with_pods(code, pod)
        }
    }

    /// Gives names to the idioms, and to the lists that several expressions would spell out.
    fn hoisted(&self, code: &Code) -> Code {
        let unit = self.draft.scope.unit;
        code.rewrite(&mut |part| {
            let idiom =
                unit.idioms.borrow().iter().find(|(_, it)| it == part).map(|(name, _)| *name);
            let name = idiom.map(String::from).or_else(|| name_of_list(part))?;
            let inner = if idiom.is_some() {
                part.clone()
            } else {
                part.rewrite(&mut |it| (it != part).then(|| self.hoisted(it)))
            };
            Some(unit.define(&name, inner))
        })
    }

    /// The variables that the expressions read, each after those that it reads itself.
    fn read_by(&self, roots: &[Code]) -> Vec<(String, Code)> {
        fn visit(code: &Code, left: &mut Vec<(String, Code)>, found: &mut Vec<(String, Code)>) {
            while let Some(position) = left.iter().position(|(name, _)| code.reads_variable(name)) {
                let (name, code) = left.remove(position);
                visit(&code, left, found);
                found.push((name, code));
            }
        }
        let mut left = self.draft.scope.unit.variables.borrow().clone();
        let mut found = Vec::new();
        roots.iter().for_each(|root| visit(root, &mut left, &mut found));
        found
    }

    /// `matchConditions`, `variables`, `validations` and `auditAnnotations`.
    pub fn expressions(
        &self,
        conditions: Vec<(String, Code)>,
        clauses: &[Clause],
    ) -> Result<Map<String, Value>, Refusal> {
        let unit = self.draft.scope.unit;
        // The API server's match conditions see neither, and an error in one would stop the request.
        let is_late =
            |(_, it): &(String, Code)| it.mentions("variables") || it.mentions("namespaceObject");
        let conditions = conditions
            .into_iter()
            .map(|(name, it)| (name, self.resolved(&it)))
            .filter(|(_, it)| !it.is(true));
        let in_place = self.dialect == Dialect::Cel && self.draft.excuse == Excuse::ByEngine;
        let (late, early): (Vec<_>, Vec<_>) = conditions.partition(|it| is_late(it) && !in_place);
        let applies = match Code::all(late.into_iter().map(|(_, it)| it)) {
            always if always.is(true) => always,
            applies => unit.define("applies", self.hoisted(&applies)),
        };
        let prepare = |code: &Code| self.hoisted(&self.resolved(code));
        let guarded = |it: &Clause| Clause {
            expression: applies.implies(prepare(&it.expression)),
            computed_message: it.computed_message.as_ref().map(prepare),
            message: it.message.clone(),
        };
        let mut clauses: Vec<_> = clauses.iter().map(guarded).collect();
        if clauses.iter().any(|it| !it.expression.is(true)) {
            clauses.retain(|it| !it.expression.is(true));
        }
        let annotations: Vec<_> =
            self.draft.annotations.iter().map(|(key, it)| (key, prepare(it))).collect();
        let own =
            clauses.iter().flat_map(|it| [&it.expression].into_iter().chain(&it.computed_message));
        let roots: Vec<_> = early
            .iter()
            .map(|(_, it)| it)
            .chain(own)
            .chain(annotations.iter().map(|(_, it)| it))
            .cloned()
            .collect();
        let variables = self.read_by(&roots);
        if roots.iter().chain(variables.iter().map(|(_, it)| it)).any(Code::is_too_large) {
            return Err(Refusal::new(Obstacle::Size, "the rule"));
        }
        let mut native = (self.dialect == Dialect::Native).then(portable::Scope::new);
        let mut fields = Lists::default();
        for (name, code) in &early {
            let expression =
                native.as_ref().map_or(Ok(code.print()), |it| it.predicate(&code.print()))?;
            fields.push("matchConditions", json!({"name": name, "expression": expression}));
        }
        for (name, code) in &variables {
            let expression =
                native.as_mut().map_or(Ok(code.print()), |it| it.variable(name, &code.print()))?;
            fields.push("variables", json!({"name": name, "expression": expression}));
        }
        let text =
            |code: &Code| native.as_ref().map_or(Ok(code.print()), |it| it.message(&code.print()));
        for Clause { expression, message, computed_message } in &clauses {
            let expression = native
                .as_ref()
                .map_or(Ok(expression.print()), |it| it.predicate(&expression.print()))?;
            let mut validation = Map::from_iter([("expression".into(), expression.into())]);
            validation
                .extend((!message.is_empty()).then(|| ("message".into(), message.as_str().into())));
            match computed_message.as_ref().map(text) {
                Some(Ok(computed)) => {
                    _ = validation.insert("messageExpression".into(), computed.into())
                }
                Some(Err(_)) => unit.assume(PLAIN_MESSAGE),
                None => {}
            }
            fields.push("validations", validation.into());
        }
        for (key, code) in &annotations {
            if native.is_some()
                && (key.contains('/') || !expr::cel::has_format("qualifiedName", key))
            {
                return Err(Refusal::new(Obstacle::Feature, format_args!("the key `{key}`"))
                    .at("reportProperties"));
            }
            fields.push("auditAnnotations", json!({"key": key, "valueExpression": text(code)?}));
        }
        Ok(fields.0)
    }
}

/// For a list of the object that takes more than a path to write.
fn name_of_list(code: &Code) -> Option<String> {
    let are_containers = |lists: &[Code]| {
        lists.iter().all(|it| {
            CONTAINERS.iter().any(|key| it.reads_key(key))
                && matches!(it.form(), Form::Method("orValue") | Form::Path(..))
        })
    };
    let name = match (code.form(), code.parts()) {
        (Form::Operator("+"), lists @ [_, _, _]) if are_containers(lists) => "allContainers",
        (Form::Operator("+"), lists) if are_containers(lists) => "containers",
        (Form::Map, [_, first, ..]) if are_containers(std::slice::from_ref(first)) => {
            "containersByField"
        }
        (Form::Choice, [_, list, other])
            if let Form::Path(keys, _) = list.form()
                && other.is_empty_list() =>
        {
            keys.last()?
        }
        _ => return None,
    };
    let is_open = |it: &Code| matches!(it.form(), Form::Name(name) if !OBJECTS.contains(&&**name) && name != "variables");
    let is_old =
        (code.mentions("oldObject") && !code.mentions("object")) || code.reads_variable("oldPod");
    (!code.has_part(&is_open)).then(|| if is_old { format!("old {name}") } else { name.into() })
}

fn variable(name: &str) -> Code {
    Code::name("variables").field(name)
}

/// Lists by their field. An empty one is left out.
#[derive(Default)]
struct Lists(Map<String, Value>);

impl Lists {
    fn push(&mut self, field: &str, entry: Value) {
        if let Value::Array(list) = self.0.entry(field).or_insert(json!([])) {
            list.push(entry);
        }
    }
}
