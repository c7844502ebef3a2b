//! What the tasks of one term as leader share. Nothing here starts work.

pub mod backlog;
mod controller;
mod exceptions;
mod index;
mod ledger;
pub mod problems;
mod room;
mod rules;
mod sealing;

pub use self::{
    controller::Controller,
    exceptions::Exceptions,
    index::{Attempt, Facts, STORED},
    rules::Rules,
    sealing::Sealing,
};
