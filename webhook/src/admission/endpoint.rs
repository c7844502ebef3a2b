//! What a request's path is for.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use crate::route::{Phase, Route};

/// A path of this length names many policies, and takes longer to parse than to find.
const LONG_PATHS: std::ops::Range<usize> = 256..8 << 10;
const REMEMBERED: usize = 16;

/// What a path is for.
#[derive(Clone, Debug)]
pub enum Endpoint {
    Resources(Route),
    Authors,
    Policies,
    Exceptions,
    GlobalContext,
    Ttl,
    /// The creation of a namespace that policies read.
    Reserved,
    /// A path that a configuration left by Kyverno may still call, and that has nothing to decide.
    Idle,
}

impl Endpoint {
    fn parse(path: &str) -> Option<Self> {
        Some(match path {
            "/policyvalidate" => Self::Policies,
            "/exceptionvalidate" | "/celexception/validate" => Self::Exceptions,
            "/globalcontextvalidate" => Self::GlobalContext,
            "/verifyttl" => Self::Ttl,
            "/reserved" => Self::Reserved,
            "/policymutate" => Self::Authors,
            "/verifymutate" => Self::Idle,
            _ => Self::Resources(Route::parse(path)?),
        })
    }

    /// The path, without the parts that are unbounded.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Resources(Route { phase, fail_closed, .. }) => match (phase, fail_closed) {
                (Phase::Mutate, Some(false)) => "/mutate/ignore",
                (Phase::Mutate, _) => "/mutate/fail",
                (Phase::Validate, Some(false)) => "/validate/ignore",
                (Phase::Validate, _) => "/validate/fail",
            },
            Self::Policies => "/policyvalidate",
            Self::Exceptions => "/exceptionvalidate",
            Self::GlobalContext => "/globalcontextvalidate",
            Self::Ttl => "/verifyttl",
            Self::Reserved => "/reserved",
            Self::Authors => "/policymutate",
            Self::Idle => "/verifymutate",
        }
    }
}

/// Parses paths, and remembers some long ones.
#[derive(Default)]
pub struct Endpoints(Mutex<HashMap<Box<str>, Endpoint>>);

impl Endpoints {
    pub fn of(&self, path: &str) -> Option<Endpoint> {
        if !LONG_PATHS.contains(&path.len()) {
            return Endpoint::parse(path);
        }
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(endpoint) = known.get(path) {
            return Some(endpoint.clone());
        }
        if known.len() == REMEMBERED {
            known.clear();
        }
        let endpoint = Endpoint::parse(path)?;
        known.insert(path.into(), endpoint.clone());
        Some(endpoint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_is_its_own_route_each_time_and_few_are_kept() {
        let endpoints = Endpoints::default();
        for number in (0..100).map(|it| it / 2) {
            let path = format!("/vpol/{}/b{number}", "a".repeat(300));
            let route = Route::parse(&path).unwrap();
            assert!(matches!(endpoints.of(&path), Some(Endpoint::Resources(it)) if it == route));
            assert!((1..=REMEMBERED).contains(&endpoints.0.lock().unwrap().len()));
        }
    }
}
