//! Drives the plan through random histories, and holds it to its promises.
//!
//! `KANON_HISTORIES` sets their number, and `KANON_HISTORY` replays one by its seed.
#![cfg(test)]

mod controller;
mod forgers;
mod policies;
mod promises;
mod store;
mod users;

use std::collections::BTreeMap;

use kanon_plan::{Key, Ledger};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rayon::prelude::*;
use serde_json::Value;

use self::{controller::Process, policies::Variant, promises::Witness, store::Store};

const EVENTS: usize = 16;

struct World {
    random: StdRng,
    store: Store,
    key: Key,
    /// The metadata of each version that the controller has written, which a forger may have kept.
    marks: Vec<Value>,
    policy: Option<Variant>,
    /// Changes when the policy is created or restored, and when it is edited.
    revision: (u64, u64),
    ledger: Option<Ledger>,
    process: Option<Process>,
    /// Whether reads fail, the controller crashes, and users get in between a plan and its writes.
    is_faulty: bool,
    copy_limit: usize,
    witness: Witness,
    story: Vec<String>,
    /// How often each kind of thing happened.
    tally: BTreeMap<String, usize>,
}

impl World {
    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    fn note(&mut self, what: &str, detail: impl std::fmt::Debug) {
        self.story.push(format!("{what} {detail:?}"));
        *self.tally.entry(what.into()).or_default() += 1;
    }

    fn live(&mut self) -> Result<(), String> {
        self.set_up();
        for _ in 0..EVENTS {
            self.act_as_user();
            if self.process.is_none() && self.chance(0.4) {
                self.start();
            }
            while self.chance(0.75) && self.work()? {}
        }
        self.is_faulty = false;
        if self.process.is_none() || self.chance(0.5) {
            self.start();
        }
        self.sweep()?;
        self.check_rest()?;
        let version = self.store.version;
        self.start();
        self.sweep()?;
        if self.store.version == version { Ok(()) } else { Err("it wrote at rest".into()) }
    }
}

fn history(seed: u64) -> BTreeMap<String, usize> {
    let mut world = World {
        random: StdRng::seed_from_u64(seed),
        store: Store::default(),
        key: store::seal_key(),
        marks: Vec::new(),
        policy: None,
        revision: (0, 0),
        ledger: None,
        process: None,
        is_faulty: true,
        // Room for one or two copies in a namespace, or for all.
        copy_limit: if seed.is_multiple_of(4) { 2500 } else { 1 << 20 },
        witness: Witness::default(),
        story: Vec::new(),
        tally: BTreeMap::new(),
    };
    if let Err(broken) = world.live() {
        panic!("history {seed}: {broken}\n  {}", world.story.join("\n  "));
    }
    world.tally
}

#[test]
fn nothing_is_lost_or_left_over_in_any_history() {
    let number = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    if let Some(seed) = number("KANON_HISTORY") {
        return drop(history(seed));
    }
    let seeds = 0..number("KANON_HISTORIES").unwrap_or(2000);
    let tally = seeds.into_par_iter().map(history).reduce(BTreeMap::new, |mut sum, more| {
        more.into_iter().for_each(|(what, count)| *sum.entry(what).or_default() += count);
        sum
    });
    println!("{tally:#?}");
    let reasons = "Absent Drifted Marks TakenOver Orphaned RuleRemoved TriggerGone TriggerChanged SourceGone Dropped";
    for what in
        reasons.split(' ').chain(["crash", "conflict", "blocked", "restore", "recreated", "forge"])
    {
        assert!(tally.get(what) > Some(&10), "the histories have too few of {what}");
    }
}
