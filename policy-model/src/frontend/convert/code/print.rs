//! Prints an expression, on several lines where one would be too long.

use std::fmt::Write;

use serde_json::Value;

use super::{Access, Code, Form, portable};

const WIDTH: usize = 90;
const PRIMARY: u8 = 6;

impl Code {
    pub fn print(&self) -> String {
        self.within(Some(0))
    }

    pub fn print_flat(&self) -> String {
        self.layout(None)
    }

    /// `indent` is that of the line it starts on; without one it stays on that line.
    fn within(&self, indent: Option<usize>) -> String {
        let flat = self.layout(None);
        match indent {
            Some(indent) if indent + flat.len() > WIDTH && indent < WIDTH / 2 => {
                self.layout(Some(indent))
            }
            _ => flat,
        }
    }

    fn precedence(&self) -> u8 {
        match self.form() {
            Form::Choice | Form::Verbatim(_) => 0,
            Form::Operator("||") => 1,
            Form::Operator("&&") => 2,
            Form::Operator("+" | "-") => 4,
            Form::Operator(_) => 3,
            Form::Path(keys, Access::Test) if matches!(&**keys, [key] if !is_name(key)) => 3,
            Form::Not => 5,
            _ => PRIMARY,
        }
    }

    /// In parentheses, if it binds less tightly than `least`.
    fn operand(&self, least: u8, indent: Option<usize>) -> String {
        match self.precedence() < least {
            true if let Form::Verbatim(text) = self.form() => portable::enclosed(text),
            true => format!("({})", self.within(indent.map(|it| it + 2))),
            false => self.within(indent),
        }
    }

    fn layout(&self, indent: Option<usize>) -> String {
        let deeper = indent.map(|it| it + 2);
        let gap = |indent: Option<usize>| indent.map_or(" ".into(), |it| format!("\n{:it$}", ""));
        let wrapped = |texts: Vec<String>| {
            let flat = texts.join(", ");
            match deeper.filter(|it| it + flat.len() > WIDTH && texts.len() > 1) {
                Some(_) => gap(deeper) + &texts.join(&format!(",{}", gap(deeper))),
                None => flat,
            }
        };
        let listed = |parts: &[Code]| {
            let indent = if parts.len() > 1 { deeper } else { indent };
            wrapped(parts.iter().map(|part| part.within(indent)).collect())
        };
        let receiver = |part: &Code| part.operand(PRIMARY, indent);
        match (self.form(), self.parts()) {
            (Form::Scalar(Value::String(text)), _) => quoted(text),
            (Form::Scalar(Value::Number(number)), _) if number.as_i64().is_none() => {
                format!("{:?}", number.as_f64().unwrap_or_default())
            }
            (Form::Scalar(value), _) => value.to_string(),
            (Form::Name(name) | Form::Verbatim(name), _) => name.clone(),
            (Form::Path(keys, access), [base]) => path(&receiver(base), keys, *access),
            (Form::Index, [base, index]) => format!("{}[{}]", receiver(base), index.within(None)),
            (Form::Function(name), parts) => format!("{name}({})", listed(parts)),
            (Form::Method(name), [first, rest @ ..]) => {
                format!("{}.{name}({})", receiver(first), listed(rest))
            }
            (Form::Macro(operation, name), [list, body]) => {
                // In a chain of comprehensions, each gets a line.
                let is_chained = matches!(list.form(), Form::Macro(..));
                let (before, inside) = match deeper.filter(|_| is_chained) {
                    Some(own) => (gap(deeper), Some(own + 2)),
                    None => (String::new(), deeper),
                };
                let body = format!("{}{}", gap(inside), body.within(inside));
                format!("{}{before}.{operation}({name},{body})", receiver(list))
            }
            (Form::Map, parts) => {
                let entry = |pair: &[Code]| {
                    pair.iter().map(|it| it.within(None)).collect::<Vec<_>>().join(": ")
                };
                format!("{{{}}}", wrapped(parts.chunks(2).map(entry).collect()))
            }
            (Form::Not, [inner]) => format!("!{}", inner.operand(PRIMARY, indent)),
            (Form::Operator(operator), parts) => {
                // Even `&&` within `||` is enclosed, for the reader's sake.
                let least = (self.precedence() + 1).max(3);
                let texts: Vec<_> = parts.iter().map(|part| part.operand(least, indent)).collect();
                let after = if self.precedence() == 3 { gap(None) } else { gap(indent) };
                texts.join(&format!(" {operator}{after}"))
            }
            (Form::Choice, [test, then, other]) => {
                let gap = gap(deeper);
                let inside = deeper.map(|it| it + 2);
                let test = test.operand(1, indent);
                format!("{test}{gap}? {}{gap}: {}", then.operand(1, inside), other.within(deeper))
            }
            (_, parts) => format!("[{}]", listed(parts)),
        }
    }
}

fn path(base: &str, keys: &[String], access: Access) -> String {
    match (keys, access) {
        ([key], Access::Test) if is_name(key) => format!("has({base}.{key})"),
        ([key], Access::Test) => format!("{} in {base}", quoted(key)),
        (_, Access::Test) => format!("{}.hasValue()", path(base, keys, Access::Optional)),
        _ => keys.iter().enumerate().fold(base.to_owned(), |text, (position, key)| {
            // After one optional step, the rest of a chain is optional too.
            let mark = if position == 0 && access == Access::Optional { "?" } else { "" };
            match is_name(key) {
                true => format!("{text}.{mark}{key}"),
                false => format!("{text}[{mark}{}]", quoted(key)),
            }
        }),
    }
}

fn is_name(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !matches!(key, "true" | "false" | "null" | "in")
}

fn quoted(text: &str) -> String {
    if text.contains('\\') && !text.contains(|c: char| c == '\'' || c.is_control()) {
        return format!("r'{text}'");
    }
    let mut quoted = String::from('\'');
    for c in text.chars() {
        let _ = match c {
            '\'' | '\\' => write!(quoted, "\\{c}"),
            '\n' => write!(quoted, "\\n"),
            _ if c.is_control() => write!(quoted, "\\u{:04x}", u32::from(c)),
            _ => write!(quoted, "{c}"),
        };
    }
    quoted + "'"
}
