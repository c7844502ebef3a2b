//! JMESPath, templates and their function libraries.
