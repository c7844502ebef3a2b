//! Lint, and the files and formats around it, against the real tools.

mod built_in;
