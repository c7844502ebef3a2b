//! What a policy's author should know, and the codes by which such findings go.

use std::fmt;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The policy does other than it says.
    Error,
    /// It may not do what was meant.
    Warning,
    /// Something was left unchecked.
    Note,
}

macro_rules! codes {
    ($($variant:ident = $name:literal, $severity:ident, $summary:literal;)*) => {
        /// A sort of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code {
            $(#[doc = $summary] $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// As users write it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// How much it matters.
            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)* }
            }

            /// What it stands for, in a line.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary,)* }
            }
        }
    };
}

codes! {
    Invalid = "invalid", Error, "The policy would be refused";
    UnknownKind = "unknown-kind", Error, "A kind, resource, group or version does not exist";
    UnknownField = "unknown-field", Error, "A schema lacks a field";
    UnknownFunction = "unknown-function", Error, "A function does not exist";
    UnknownVariable = "unknown-variable", Error, "A variable or context entry is not defined";
    UnknownOperator = "unknown-operator", Error, "An operator does not exist";
    UnknownAnchor = "unknown-anchor", Error, "An anchor does not exist, or not in this place";
    WrongArguments = "wrong-arguments", Error, "A call fails whatever the data is";
    WrongType = "wrong-type", Error, "A value is used as what it never is";
    NeverMatches = "never-matches", Warning, "A rule, or a part of its match, applies to nothing";
    NeverFails = "never-fails", Warning, "A check passes everything";
    MissedContainers = "missed-containers", Warning, "A Pod rule leaves init or ephemeral containers unchecked";
    ConflictingMutations = "conflicting-mutations", Warning, "Two rules set one field to different values";
    NotIdempotent = "not-idempotent", Warning, "A mutation changes an object again each time it runs";
    UnknownRule = "unknown-rule", Warning, "An exception names no policy or rule";
    NeedsPermission = "needs-permission", Warning, "A look-up needs a permission that the chart does not grant";
    MissingDefault = "missing-default", Warning, "A condition errs where an optional field is absent";
    AnySigner = "any-signer", Warning, "An attestation is accepted whoever signed it";
    NoEffect = "no-effect", Warning, "A setting has no effect, or another than it says";
    Deprecated = "deprecated", Warning, "A spelling has a successor";
    NoSchema = "no-schema", Note, "A kind has no schema, so its fields are not checked";
}

/// Something that compiles, and yet may not do what was meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Warning {
    pub code: Code,
    /// The field, as `spec.rules[0].validate`.
    pub path: String,
    pub text: String,
}

impl Warning {
    pub fn new(code: Code, path: impl fmt::Display, text: impl fmt::Display) -> Self {
        Self { code, path: path.to_string(), text: text.to_string() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            // Scripts match on Kyverno's whole line.
            Code::Deprecated => f.write_str(&self.text),
            _ => write!(f, "{}: {}", self.path, self.text),
        }
    }
}
