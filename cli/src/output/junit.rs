//! JUnit XML: a suite for each policy, and a case for each finding.

use std::io::{self, Write};

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

use super::findings::{Finding, Level};

type Xml<'w> = Writer<&'w mut dyn Write>;

pub fn write(findings: &[Finding], out: &mut dyn Write) -> io::Result<()> {
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort_by_key(|it| &it.policy);
    let mut xml = Writer::new_with_indent(out, b' ', 1);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(&mut xml, "testsuites", "kanon", &findings, |xml| {
        findings.chunk_by(|a, b| a.policy == b.policy).try_for_each(|suite| {
            let name = suite.first().map_or("", |it| &it.policy);
            group(xml, "testsuite", name, suite, |xml| {
                suite.iter().try_for_each(|it| case(xml, it))
            })
        })
    })?;
    writeln!(xml.into_inner())
}

fn group<'w>(
    xml: &mut Xml<'w>,
    element: &str,
    name: &str,
    findings: &[&Finding],
    inside: impl FnOnce(&mut Xml<'w>) -> io::Result<()>,
) -> io::Result<()> {
    let failures = findings.iter().filter(|it| it.level == Level::Error).count().to_string();
    let attributes =
        [("name", legal(name)), ("tests", findings.len().to_string()), ("failures", failures)];
    let attributes = attributes.iter().map(|(key, value)| (*key, value.as_str()));
    xml.create_element(element).with_attributes(attributes).write_inner_content(inside).map(drop)
}

fn case(xml: &mut Xml<'_>, finding: &Finding) -> io::Result<()> {
    let Finding { level, code, policy, rule, subject, reason, message, location, .. } = finding;
    let class = code.unwrap_or(if rule.is_empty() { policy } else { rule });
    let mut attributes = vec![("classname", legal(class)), ("name", legal(subject))];
    if let Some(location) = location {
        attributes.extend([("file", legal(&location.path())), ("line", location.line.to_string())]);
    }
    let attributes = attributes.iter().map(|(key, value)| (*key, value.as_str()));
    let [reason, message] = [reason, message].map(|it| legal(it));
    let case = xml.create_element("testcase").with_attributes(attributes);
    case.write_inner_content(|xml| {
        let (element, text) = match level {
            Level::Error | Level::Skip => {
                let name = if *level == Level::Error { "failure" } else { "skipped" };
                (xml.create_element(name).with_attribute(("message", reason.as_str())), message)
            }
            _ => (xml.create_element("system-out"), format!("{reason}: {message}")),
        };
        element.write_text_content(BytesText::new(&text)).map(drop)
    })
    .map(drop)
}

/// XML has no way to write most control characters.
fn legal(text: &str) -> String {
    let is_illegal = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, "\u{fffd}")
}
