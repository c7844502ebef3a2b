//! How much of the library converts, and that it means the same in Kanon's engine.

use std::collections::{BTreeMap, BTreeSet};

use e2e::*;

use super::library::{Action, each, is_narrowed, sample, sources};
use super::{input_count, kanon, none_of};

#[test]
#[ignore = "needs the public suites in ../shared"]
fn most_of_the_library_converts_to_cel() -> Result<()> {
    converts("cel", 85)
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn most_of_the_library_converts_to_native_policies() -> Result<()> {
    converts("native", 65)
}

fn converts(target: &str, least_percent: usize) -> Result<()> {
    let all = each(&sources()?, |it| {
        Ok((it.name.clone(), it.convert(target, Action::AsWritten)?.printed))
    })?;
    let refused: Vec<_> = all.iter().filter(|(_, it)| !it.succeeded).collect();
    let mut by_cause = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, printed) in &refused {
        for line in printed.stderr.lines().filter(|it| it.starts_with("Error: ")) {
            let reason = line.split_once(" is not converted: ").map_or(line, |it| it.1);
            let (construct, cause) = reason.rsplit_once(": ").unwrap_or_default();
            by_cause.entry(cause).or_default().insert(format!("  {name}: {construct}\n"));
        }
    }
    let causes =
        by_cause.into_iter().map(|(cause, all)| format!("{cause}\n{}", String::from_iter(all)));
    let converted = all.len() - refused.len();
    println!("{}{target}: {converted} of {} convert wholly", String::from_iter(causes), all.len());
    ensure!(
        is_narrowed() || converted * 100 >= all.len() * least_percent,
        "under {least_percent}%"
    );
    let names = refused.iter().map(|(name, _)| name.clone());
    none_of(&names.filter(|it| it.starts_with("pod-security/")).collect::<Vec<_>>())
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn the_librarys_tests_pass_in_cel() -> Result<()> {
    tests_pass("cel")
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn the_librarys_tests_pass_with_native_policies() -> Result<()> {
    tests_pass("native")
}

/// Only where the test passes for the original, and the whole policy converts.
fn tests_pass(target: &str) -> Result<()> {
    let all = each(&sources()?, |source| {
        let Some(test) = source.test_file() else { return Ok(None) };
        let folder = source.folder()?;
        let run = |arguments: &[&str]| kanon(folder.path(), arguments);
        let file = source.file.to_string_lossy();
        let converted =
            run(&["convert", &file, "--to", target, "--crd-paths", "crds.json", "--tests"])?;
        let tested = run(&["test", "converted", "--fail-only", "--detailed-results"])?;
        if converted.succeeded && tested.succeeded {
            return Ok(Some(Ok(())));
        }
        let is_excused = !source.convert(target, Action::AsWritten)?.printed.succeeded
            || !run(&["test", &test.to_string_lossy()])?.succeeded;
        let fault =
            format!("{}:\n{}{}{}", source.name, converted.stderr, tested.stdout, tested.stderr);
        Ok((!is_excused).then_some(Err(fault)))
    })?;
    let count = all.iter().flatten().count();
    let faults: Vec<_> = all.into_iter().flatten().filter_map(Result::err).collect();
    println!("{target}: the tests of {} of {count} converted policies pass", count - faults.len());
    ensure!(is_narrowed() || count >= 100, "only {count} converted policies have tests");
    none_of(&faults)
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn compare_finds_no_difference_in_cel() -> Result<()> {
    no_difference("cel")
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn compare_finds_no_difference_with_native_policies() -> Result<()> {
    no_difference("native")
}

/// Each policy is tried as it is written, in Enforce, and in Enforce without excuses.
fn no_difference(target: &str) -> Result<()> {
    let all = each(&sample()?, |source| {
        let mut faults = Vec::new();
        let mut is_refused = false;
        let mut actions = vec![Action::AsWritten, Action::Strict];
        actions.extend((!source.enforces()).then_some(Action::Enforce));
        for action in actions {
            let pair = source.convert(target, action)?;
            if !pair.printed.succeeded && action == Action::AsWritten {
                return Ok(None);
            }
            if pair.cannot_excuse() {
                println!("{target}: {} ({action:?}) is refused", source.name);
                is_refused = true;
                continue;
            }
            let last = if pair.printed.succeeded { pair.compare(&[])? } else { pair.printed };
            if !last.succeeded {
                faults
                    .push(format!("{} ({action:?}):\n{}{}", source.name, last.stdout, last.stderr));
            }
        }
        Ok(Some((faults, is_refused)))
    })?;
    let converted: Vec<_> = all.iter().flatten().collect();
    let count = converted.len();
    let same = converted.iter().filter(|(faults, _)| faults.is_empty()).count();
    let refused = converted.iter().filter(|(_, is_refused)| *is_refused).count();
    println!(
        "{target}: {same} of {count} policies agree on {} inputs; {refused} would be refused in Enforce",
        input_count()
    );
    ensure!(is_narrowed() || count * 2 > all.len(), "only {count} policies convert");
    ensure!(is_narrowed() || refused * 20 <= count, "{refused} policies convert only as written");
    none_of(&converted.into_iter().flat_map(|(faults, _)| faults.clone()).collect::<Vec<_>>())
}
