//! The variables that a rule's expressions see, each as CEL.

use std::{cell::RefCell, collections::BTreeSet};

use expr::Shape;
use serde_json::Value;

use super::{
    Dialect, Obstacle, Refusal,
    code::{Access, Code, Form},
    kinds::Kinds,
    portable,
    term::{Build, Origin, Sort, Term, stream::Stream},
};
use crate::{
    frontend::catalog::Catalog, language::evidence::inputs::Inputs, resource::request::Operation,
};

/// Stands in a path where autogen goes down to the Pod template.
pub(super) const TEMPLATE: &str = "__podTemplate";

/// What all parts of one rule's translation share.
pub(super) struct Unit<'u> {
    pub catalog: &'u Catalog<'u>,
    pub dialect: Dialect,
    pub kinds: Kinds,
    pub is_namespaced: bool,
    pub fails_closed: bool,
    pub variables: RefCell<Vec<(String, Code)>>,
    pub assumptions: RefCell<BTreeSet<String>>,
    /// What gets a name wherever variables can be read.
    pub idioms: RefCell<Vec<(&'static str, Code)>>,
    /// The variables of the loops that are still open.
    pub loops: RefCell<Vec<String>>,
}

/// Which object is judged.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    New,
    /// The old one, as if the update changed nothing.
    Old,
    /// The old one, as if somebody else were creating it.
    Replayed,
}

#[derive(Clone)]
pub(super) struct Scope<'u> {
    pub unit: &'u Unit<'u>,
    pub state: State,
    /// Those that the request may have.
    pub operations: Vec<Operation>,
    /// Whether an absent field may simply make the expression fail.
    pub may_fail: bool,
    /// Outside `{{ }}`, the object is null on DELETE.
    pub is_bare: bool,
    /// How many `foreach` entries lie around it.
    pub depth: usize,
    /// An entry that cannot be converted matters only if it is read.
    pub bindings: Vec<(String, Result<Term, Refusal>)>,
    /// What each context entry reads.
    pub inputs: Vec<(String, Inputs)>,
}

impl Unit<'_> {
    pub fn assume(&self, text: impl Into<String>) {
        self.assumptions.borrow_mut().insert(text.into());
    }

    fn idiom(&self, name: &'static str, code: Code) -> Code {
        let mut idioms = self.idioms.borrow_mut();
        if *code.form() == Form::Choice && idioms.iter().all(|(_, it)| *it != code) {
            idioms.push((name, code.clone()));
        }
        code
    }

    /// Whether it passes the test, or a variable that it reads does.
    pub fn reaches(&self, code: &Code, test: fn(&Code) -> bool) -> bool {
        // A variable reads only those before it.
        let mut reading = Vec::new();
        let reads = |code: &Code, reading: &[String]| {
            test(code) || reading.iter().any(|it| code.reads_variable(it))
        };
        for (name, code) in self.variables.borrow().iter() {
            reading.extend(reads(code, &reading).then(|| name.clone()));
        }
        reads(code, &reading)
    }

    /// Gives an expression a name, unless it has one.
    pub fn define(&self, name: &str, code: Code) -> Code {
        let mut variables = self.variables.borrow_mut();
        let known = variables.iter().find(|(_, it)| *it == code).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| {
            let name = unused(&identifier(name), |it| variables.iter().any(|(own, _)| own == it));
            variables.push((name.clone(), code));
            name
        });
        Code::name("variables").field(&name)
    }
}

impl<'u> Scope<'u> {
    pub fn new(unit: &'u Unit<'u>, state: State, operations: &[Operation]) -> Self {
        let operations = operations.to_vec();
        Self {
            unit,
            state,
            operations,
            may_fail: false,
            is_bare: false,
            depth: 0,
            bindings: Vec::new(),
            inputs: Vec::new(),
        }
    }

    pub fn entries(&self) -> Vec<(&str, &Inputs)> {
        self.inputs.iter().map(|(name, inputs)| (&**name, inputs)).collect()
    }

    /// Refuses what does not show which fields are at fault, where old violations are looked for.
    pub fn needs_evidence(&self, construct: impl std::fmt::Display) -> Result<(), Refusal> {
        match self.state {
            State::New => Ok(()),
            State::Old | State::Replayed => Err(Refusal::new(Obstacle::Evidence, construct)),
        }
    }

    pub fn define(&self, name: &str, code: Code) -> Code {
        match self.state {
            State::New => self.unit.define(name, code),
            State::Old | State::Replayed => self.unit.define(&format!("old {name}"), code),
        }
    }

    /// Lets later loops have the names of those in `work`, whose result must not read them.
    pub fn closed<T>(&self, work: impl FnOnce() -> T) -> T {
        let open = self.unit.loops.borrow().len();
        let result = work();
        self.unit.loops.borrow_mut().truncate(open);
        result
    }

    /// A name for the variable of a loop.
    pub fn fresh(&self, name: &str) -> String {
        let mut loops = self.unit.loops.borrow_mut();
        let name = unused(name, |it| loops.iter().any(|open| open == it));
        loops.push(name.clone());
        name
    }

    /// The elements of a list, or none for null.
    pub fn elements(&self, list: &Term) -> Stream {
        match &list.build {
            Build::Elements(stream) => (**stream).clone(),
            _ => Stream::of_list(list, self.fresh(element_name(list))),
        }
    }

    /// The same, but a value that is no list is the only element.
    pub fn elements_or_itself(&self, term: &Term) -> Stream {
        if term.is(Sort::List) {
            return self.elements(term);
        }
        if !term.may_be(Sort::List) {
            return Stream::of_one(term);
        }
        let value = term.value();
        let list = Sort::List.test(&value).choose(&value, Code::list([value.clone()]));
        let list = Term::new(list, Shape::list(Shape::Any), term.origin);
        Stream::of_list(&list.only_if(&term.is_present()), self.fresh(element_name(term)))
    }

    /// The test for some of the request's possible operations.
    pub fn is_operation(&self, test: impl Fn(Operation) -> bool) -> Code {
        let chosen: Vec<_> = self.operations.iter().filter(|it| test(**it)).collect();
        let is_all = chosen.len() == self.operations.len();
        Code::from(is_all)
            .or(request("operation").among(chosen.iter().map(|it| it.as_str().into())))
    }

    fn root(&self, name: &str, absent_in: &[Operation]) -> Term {
        let term = Term::new(Code::name(name), self.unit.kinds.shape.clone(), Origin::Request);
        let is_there = self.is_operation(|it| !absent_in.contains(&it));
        let test =
            is_there.as_bool().map_or_else(|| term.base.compare("!=", Code::null()), Code::from);
        term.only_if(&test)
    }

    /// Null on DELETE.
    pub fn object(&self) -> Term {
        match self.state {
            State::New => self.root("object", &[Operation::Delete]),
            State::Old | State::Replayed => self.root("oldObject", &[]),
        }
    }

    pub fn old_object(&self) -> Term {
        match self.state {
            State::New => self.root("oldObject", &[Operation::Create, Operation::Connect]),
            State::Old => self.object(),
            State::Replayed => Term::null(),
        }
    }

    /// The object, or on DELETE the one that is going.
    pub fn subject(&self) -> Term {
        let object = self.object();
        let code =
            self.unit.idiom("subject", object.exists.choose(&object.base, Code::name("oldObject")));
        Term::new(code, self.unit.kinds.shape.clone(), Origin::Request)
    }

    /// The Pod that an object is, or that autogen finds in it.
    pub fn pod_of(&self, object: &Term) -> Term {
        if self.unit.kinds.controllers.is_empty() {
            object.clone()
        } else {
            self.template_of(object)
        }
    }

    pub fn template_of(&self, object: &Term) -> Term {
        let kinds = &self.unit.kinds;
        if object.exists.is(false) {
            return object.clone();
        }
        let name = match object.base.form() {
            Form::Name(name) if name == "oldObject" => "oldPod",
            Form::Name(_) => "pod",
            _ => "subjectPod",
        };
        let shape = self.unit.catalog.core("PodTemplate").field("template").unwrap_or_default();
        let pod = self.unit.define(name, kinds.pod_template(&object.base));
        Term::new(pod, shape, Origin::Request).only_if(&object.exists)
    }

    pub fn namespace(&self) -> Code {
        if self.unit.kinds.all_namespaced() { request("namespace") } else { optional("namespace") }
    }

    pub fn user(&self) -> Term {
        let texts = || Shape::list(Shape::Text);
        let fields = [
            ("username", Shape::Text),
            ("uid", Shape::Text),
            ("groups", texts()),
            ("extra", Shape::map(texts())),
        ];
        Term::new(request("userInfo"), Shape::record("UserInfo", fields), Origin::Request)
    }

    /// A field of `request`.
    pub fn request(&self, name: &str) -> Result<Term, Refusal> {
        let plain = |code| Term::new(code, Shape::Text, Origin::Plain);
        let names =
            |last| Shape::record("", ["group", "version", last].map(|it| (it, Shape::Text)));
        Ok(match (name, self.operations.as_slice()) {
            ("object", _) if self.is_bare => self.object(),
            ("object", _) => self.subject(),
            ("oldObject", _) => self.old_object(),
            ("operation", [only]) => Term::constant(only.as_str().into()),
            ("operation" | "uid", _) => plain(request(name)),
            ("namespace", _) => plain(self.namespace()),
            ("name", _) => Term::new(optional(name), Shape::Text, Origin::Request),
            ("userInfo", _) => self.user(),
            ("kind" | "requestKind", _) => Term::new(request(name), names("kind"), Origin::Plain),
            ("resource" | "requestResource", _) => {
                Term::new(request(name), names("resource"), Origin::Plain)
            }
            ("dryRun", _) => Term::boolean(request(name)),
            ("roles" | "clusterRoles", _) => {
                return Err(Refusal::new(Obstacle::Roles, format_args!("`request.{name}`")));
            }
            _ => return Err(Refusal::new(Obstacle::Expression, format_args!("`request.{name}`"))),
        })
    }

    pub fn variable(&self, name: &str) -> Result<Term, Refusal> {
        if let Some((_, bound)) = self.bindings.iter().rfind(|(own, _)| own == name) {
            return bound.clone();
        }
        let part_of_account = |name, position: i64| {
            let user = self.user().field("username").or("");
            let is_account = user.method("matches", ["^system:serviceaccount:[^:]*:".into()]);
            let part =
                is_account.choose(user.method("split", [":".into(), 4.into()]).index(position), "");
            Term::new(self.unit.idiom(name, part), Shape::Text, Origin::Request)
        };
        match name {
            "serviceAccountNamespace" => Ok(part_of_account("serviceAccountNamespace", 2)),
            "serviceAccountName" => Ok(part_of_account("serviceAccountName", 3)),
            // The usual way to write a default of null.
            "" | "null" => Ok(Term::constant(Value::Null)),
            _ => Err(Refusal::new(Obstacle::Expression, format_args!("the variable `{name}`"))),
        }
    }
}

pub(super) fn request(field: &str) -> Code {
    Code::name("request").field(field)
}

/// The API server leaves a request's empty fields out.
pub(super) fn optional(field: &str) -> Code {
    Code::name("request").path(&[field.into()], Access::Optional).method("orValue", ["".into()])
}

fn element_name(list: &Term) -> &'static str {
    const NAMES: [(&str, &str); 16] = [
        ("containers", "container"),
        ("initContainers", "container"),
        ("ephemeralContainers", "container"),
        ("volumeMounts", "mount"),
        ("volumes", "volume"),
        ("ports", "port"),
        ("add", "capability"),
        ("drop", "capability"),
        ("sysctls", "sysctl"),
        ("env", "env"),
        ("tolerations", "toleration"),
        ("verbs", "verb"),
        ("subjects", "subject"),
        ("paths", "path"),
        ("hosts", "host"),
        ("rules", "rule"),
    ];
    let value = list.or(Code::list([]));
    NAMES
        .iter()
        .find(|(key, _)| value.reads_key(key) && list.keys.last().is_none_or(|it| it == key))
        .map_or("item", |(_, name)| name)
}

fn unused(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..usize::MAX).map(|number| format!("{name}{number}"));
    [name.to_owned()].into_iter().chain(numbered).find(|it| !is_taken(it)).unwrap_or_default()
}

pub(super) fn capitalized(word: &str) -> String {
    word.split_at_checked(1).map_or(String::new(), |(head, tail)| head.to_uppercase() + tail)
}

/// `allowedHosts` for `allowed-hosts`.
fn identifier(name: &str) -> String {
    let mut words =
        name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|it| !it.is_empty());
    let first = words.next().unwrap_or("value");

    let is_reserved = !portable::is_identifier(first);
    let prefix = if is_reserved { "the_" } else { "" };
    format!("{prefix}{first}{}", words.map(capitalized).collect::<String>())
}
