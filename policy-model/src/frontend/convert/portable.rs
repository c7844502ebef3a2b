//! Whether the API server takes an expression, and reads it as Kanon does.

use expr::{
    Defect, SyntaxError,
    cel::{Env, Expect, Program, mark_optionals, replace_chain},
};

use super::refusal::{Obstacle, Refusal};

/// Kanon gives these as `''` where the API server leaves them out.
const ABSENT_IF_EMPTY: [&str; 2] = ["name", "namespace"];

/// Checks one expression alone, in which `params` and every variable may have any type.
pub(super) fn check(expression: &str) -> Result<(), Refusal> {
    let mut scope = Scope::new();
    scope.env.declare("params");
    scope.env.declare("variables");
    scope.compile(expression).map(drop)
}

/// The same for a match condition, which has no variables and whose `namespaceObject` is null.
pub(super) fn check_condition(expression: &str) -> Result<(), Refusal> {
    if let Some(name) = ["variables", "namespaceObject"].iter().find(|it| reads(expression, it)) {
        return Err(Refusal::new(Obstacle::Feature, format_args!("{name} in a match condition")));
    }
    check(expression)
}

/// Whether the text has a chain of fields such as `request.name`.
pub(super) fn reads(expression: &str, chain: &str) -> bool {
    replace_chain(expression, chain, "") != expression
}

/// The expression in parentheses. A comment at its end would take the closing one with it.
pub(super) fn enclosed(expression: &str) -> String {
    format!("({}{})", expression.trim(), if expression.contains("//") { "\n" } else { "" })
}

/// The variables of a native policy so far. Each method checks an expression against them, and
/// gives it in a spelling that means to the API server what the original means to Kanon.
pub(super) struct Scope {
    env: Env,
}

impl Scope {
    pub fn new() -> Self {
        Self { env: Env::kubernetes() }
    }

    pub fn variable(&mut self, name: &str, expression: &str) -> Result<String, Refusal> {
        let (text, _) = self.respell(expression)?;
        if !is_identifier(name) || self.compile(&format!("variables.{name}")).is_ok() {
            let construct = format_args!("the variable's name {name:?}");
            return Err(Refusal::new(Obstacle::Feature, construct));
        }
        self.env.variable(name, &without_defaults(&text)).map_err(|it| refusal(&it))?;
        Ok(text)
    }

    /// A validation or a condition, which the API server must know to be a boolean.
    pub fn predicate(&self, expression: &str) -> Result<String, Refusal> {
        let (text, program) = self.respell(expression)?;
        Ok(if program.gives("bool") { text } else { format!("{} ? true : false", enclosed(&text)) })
    }

    pub fn message(&self, expression: &str) -> Result<String, Refusal> {
        let (text, program) = self.respell(expression)?;
        if program.uses_host() {
            return Err(Refusal::new(Obstacle::Feature, "authorizer in a message"));
        }
        Ok(if program.gives("string") { text } else { format!("'' + {}", enclosed(&text)) })
    }

    pub fn compile(&self, expression: &str) -> Result<Program, Refusal> {
        let compiled = self.env.compile(&without_defaults(expression), Expect::Any);
        let program = compiled.map_err(|error| refusal(&error))?;
        for reference in program.references() {
            let differs = match reference.path.as_slice() {
                [root] => root == "request",
                [root, field, ..] => root == "request" && ABSENT_IF_EMPTY.contains(&field.as_str()),
                [] => false,
            };
            if differs {
                let chain = reference.path.join(".");
                let construct =
                    format_args!("{chain}, whose empty values the API server leaves out");
                return Err(Refusal::new(Obstacle::Expression, construct));
            }
        }
        Ok(program)
    }

    fn respell(&self, expression: &str) -> Result<(String, Program), Refusal> {
        let mut text = expression.to_owned();
        for field in ["object", "oldObject"] {
            text = replace_chain(&text, &format!("request.{field}"), field);
        }
        for field in ABSENT_IF_EMPTY {
            text = replace_chain(&text, &format!("request.{field}"), &defaulted(field));
        }
        if let Ok(program) = self.compile(&text) {
            return Ok((text, program));
        }
        let marked = mark_optionals(&text);
        self.compile(&marked).map(|program| (marked, program))
    }
}

fn defaulted(field: &str) -> String {
    format!("request.?{field}.orValue('')")
}

/// The text without the readings of those fields that give the same on both sides.
fn without_defaults(expression: &str) -> String {
    let spellings = ABSENT_IF_EMPTY.map(defaulted).map(|it| [it.replace('\'', "\""), it]);
    let spellings = spellings.into_iter().flatten();
    spellings.fold(expression.to_owned(), |text, it| text.replace(&it, "request.operation"))
}

pub(super) fn is_identifier(name: &str) -> bool {
    let program = Env::new(&[name]).compile(name, Expect::Any);
    name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && program.is_ok_and(|it| !it.references().is_empty())
}

fn refusal(error: &SyntaxError) -> Refusal {
    let name = error.message.split('\'').nth(1).unwrap_or(&error.message);
    if error.defect != Defect::UnknownFunction {
        return Refusal::new(Obstacle::Expression, &error.message);
    }
    let is_lookup = ["resource.", "http.", "globalContext.", "image.", "generator."]
        .iter()
        .any(|library| name.starts_with(library));
    Refusal::new(if is_lookup { Obstacle::NativeLookup } else { Obstacle::Function }, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_api_server_reads_differently_is_refused() {
        use Obstacle::{Expression, Function, NativeLookup};
        for (expression, obstacle) in [
            ("request.?namespace.orValue('') == variables.a && params.b", None),
            ("request.namespace == 'a'", Some(Expression)),
            ("request.?name.orValue('a') == 'a'", Some(Expression)),
            ("has(request.namespace)", Some(Expression)),
            ("object.spec.a.orValue(1) == 1", Some(Expression)),
            ("'a' in exceptions.allowedValues", Some(Expression)),
            ("resource.Get('v1', 'pods', 'a', 'b') != null", Some(NativeLookup)),
            ("image('a').tag() == ''", Some(Function)),
        ] {
            assert_eq!(check(expression).err().map(|it| it.obstacle), obstacle, "{expression}");
        }
        assert!(check_condition("object.kind == 'variables'").is_ok());
        assert!(check_condition("variables.a").is_err());
        assert!(check_condition("namespaceObject.metadata.name == 'a'").is_err());
    }
}
