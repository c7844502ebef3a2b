//! `kanon schema`: JSON Schemas for editors.

use clap::ValueEnum;
use policy_model::api::editor;
use serde_json::Value;

use crate::{input::values::Values, judge::manifest::Manifest};

#[derive(Clone, Copy, ValueEnum)]
pub enum Subject {
    Policy,
    Test,
    Values,
}

pub fn of(subject: Subject) -> Value {
    match subject {
        Subject::Policy => editor::policy(),
        Subject::Test => editor::generator().into_root_schema_for::<Manifest>().to_value(),
        Subject::Values => editor::generator().into_root_schema_for::<Values>().to_value(),
    }
}
