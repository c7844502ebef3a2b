//! End-to-end tests against a real API server, one file per behaviour.
#![cfg(test)]

mod background;
mod bad_reviews;
mod calls;
mod cel_libraries;
mod certificates;
mod cleanup;
mod cli;
mod conformance;
mod crds;
mod demo;
mod doctor;
mod explain;
mod fixtures;
mod harness;
mod helm;
mod images;
mod kustomize;
mod lookups;
mod merges;
mod missing_kinds;
mod monitoring;
mod native;
mod other_clusters;
mod permissions;
mod pod_security;
mod preview;
mod reach;
mod ready;
mod registration;
mod reports;
mod runaway;
mod same_verdict;
mod subresource_targets;
mod takeover;
mod telemetry;
