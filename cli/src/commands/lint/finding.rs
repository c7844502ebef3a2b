//! A finding with its place in a file, and how a terminal shows it.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use policy_model::{Code, Diagnostic, ObjectRef, Part, Severity};

use crate::{
    input::{document::Document, files::Unreadable, sources::Fault},
    output::findings::Location,
};

pub struct Found {
    pub code: Code,
    /// The name of the policy or exception; empty for a file that cannot be read.
    pub policy: String,
    /// As `spec.rules[0].validate`.
    pub field: String,
    pub message: String,
    pub help: Option<String>,
    pub location: Location,
    /// The text of its line, or of a long one the part around it.
    pub source: String,
    /// The characters of the line before that.
    pub skipped: usize,
}

/// The most characters of a line that are kept. A file of JSON is often one line.
const LONGEST_SOURCE: usize = 400;

fn excerpt(line: &str, location: &Location) -> (String, usize) {
    let end = location.columns.as_ref().map_or(0, |it| it.end.min(it.start + LONGEST_SOURCE / 2));
    let skipped = end.saturating_sub(LONGEST_SOURCE);
    (line.chars().skip(skipped).take(LONGEST_SOURCE).collect(), skipped)
}

impl Found {
    pub fn at(
        document: &Document,
        keys: &[String],
        part: &Part,
        code: Code,
        message: String,
    ) -> Self {
        let (location, source) = document.origin.pinpoint(keys, part);
        let (source, skipped) = excerpt(source, &location);
        let policy = ObjectRef::of(&document.value).name;
        Self { code, policy, field: keys.join("."), message, help: None, location, source, skipped }
    }

    pub fn of(document: &Document, diagnostic: &Diagnostic) -> Self {
        let Diagnostic { code, keys, part, message, help, .. } = diagnostic;
        let found = Self::at(document, keys, part, *code, message.clone());
        Self { field: diagnostic.field(), help: help.clone(), ..found }
    }

    pub fn column(&self) -> usize {
        self.location.columns.as_ref().map_or(1, |it| it.start)
    }

    pub fn render(&self, renderer: &Renderer) -> String {
        let level = match self.code.severity() {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        // The renderer counts the column in the text that it is given.
        let source = " ".repeat(self.skipped) + &self.source;
        let byte = |column: usize| {
            source.char_indices().nth(column - 1).map_or(source.len(), |(at, _)| at)
        };
        let marked = self
            .location
            .columns
            .as_ref()
            .map_or(0..source.len(), |it| byte(it.start)..byte(it.end));
        let snippet = Snippet::source(&source)
            .line_start(self.location.line)
            .path(self.location.path())
            .annotation(AnnotationKind::Primary.span(marked));
        let help =
            self.help.iter().map(|it| Level::HELP.message(it.replace(char::is_control, " ")));
        let title = level.primary_title(&self.message).id(self.code.name());
        renderer.render(&[title.element(snippet).elements(help)])
    }
}

impl From<Fault> for Found {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unreadable(unreadable) => unreadable.into(),
            Fault::UnknownKind { document, key, message, help } => {
                let keys = [key.into()];
                Self {
                    help,
                    ..Self::at(&document, &keys, &Part::Value, Code::UnknownKind, message)
                }
            }
        }
    }
}

impl From<Unreadable> for Found {
    fn from(unreadable: Unreadable) -> Self {
        let location = unreadable.location();
        let Unreadable { message, source, .. } = unreadable;
        let (source, skipped) = excerpt(&source, &location);
        Self {
            code: Code::Invalid,
            policy: String::new(),
            field: String::new(),
            message,
            help: None,
            location,
            source,
            skipped,
        }
    }
}
