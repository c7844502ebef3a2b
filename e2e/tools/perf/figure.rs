//! Prints results as the rows of a Markdown table.

use std::time::Duration;

/// How Kanon's time should stand to the other's.
#[derive(Clone, Copy)]
pub enum Goal {
    /// At most this many times as much.
    Within(f64),
    /// At least this many times less.
    Ahead(f64),
}

pub fn heading() {
    println!("| Measure | Kanon | Beside | Ratio | Goal |\n|---|---|---|---|---|");
}

pub fn ratio(measure: &str, own: Duration, (beside, other): (&str, Duration), goal: Goal) {
    let (ratio, goal, met) = match goal {
        Goal::Within(most) => {
            let ratio = own.div_duration_f64(other);
            (format!("{ratio:.2}×"), format!("at most {most}×"), ratio <= most)
        }
        Goal::Ahead(least) => {
            let ratio = other.div_duration_f64(own);
            (format!("{ratio:.1}× less"), format!("at least {least}×"), ratio >= least)
        }
    };
    println!("| {measure} | {own:.2?} | {beside}: {other:.2?} | {ratio} | {goal}{} |", mark(met));
}

/// The price of something optional, which has no goal.
pub fn cost(measure: &str, own: Duration, (beside, other): (&str, Duration)) {
    let ratio = own.div_duration_f64(other);
    println!("| {measure} | {own:.2?} | {beside}: {other:.2?} | {ratio:.2}× | |");
}

pub fn time(measure: &str, own: Duration, most: Duration) {
    println!("| {measure} | {own:.2?} | | | under {most:?}{} |", mark(own < most));
}

pub fn memory(measure: &str, kib: u64, most_mib: u64) {
    let mib = kib as f64 / 1024.0;
    let met = kib <= most_mib * 1024;
    println!("| Peak memory, {measure} | {mib:.1} MiB | | | at most {most_mib} MiB{} |", mark(met));
}

/// What each of `count` things adds to a resident size.
pub fn added_memory(measure: &str, before_kib: u64, after_kib: u64, count: usize, most_kib: u64) {
    let each = after_kib.saturating_sub(before_kib) / count as u64;
    let [before, after] = [before_kib, after_kib].map(|kib| kib as f64 / 1024.0);
    println!(
        "| Added memory, {measure} | {each} KiB | {before:.1} MiB before, {after:.1} MiB after | | at most {most_kib} KiB{} |",
        mark(each <= most_kib)
    );
}

fn mark(met: bool) -> &'static str {
    if met { "" } else { ", **missed**" }
}

/// The sample that this many of a hundred do not exceed.
pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len() * percent / 100).copied().unwrap_or_default()
}
