//! `kanon apply` beside `kyverno apply`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use e2e::{Context, Result, Value, binary, ensure, program};

use crate::figure::{Goal, percentile, ratio};
use crate::rig;
use crate::workload::{Action, Language, Library, Pod};

const PODS: usize = 1000;
const ROUNDS: usize = 3;
/// Kyverno gets no further round after this much time.
const ENOUGH: Duration = Duration::from_secs(20);
/// Kanon's runs are short, so it has several in each round.
const OWN_RUNS: usize = 5;

pub fn measure(library: &Library) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let kanon = binary("kanon")?;
    let kyverno = program("kyverno")?;
    let pods = |count| (0..count).map(|number| Pod::numbered(number, 2, "shop").object);
    let usual = save(dir.path().join("usual.yaml"), pods(PODS))?;
    let tenfold = save(dir.path().join("tenfold.yaml"), pods(10 * PODS))?;
    eprintln!("A Pod has {} bytes of YAML", std::fs::metadata(&usual)?.len() / PODS as u64);
    for language in Language::BOTH {
        let policies = dir.path().join("policies.yaml");
        for (action, mode) in [(Action::Audit, "Audit"), (Action::Enforce, "Enforce")] {
            save(policies.clone(), library.policies(language, action))?;
            let mut own = Vec::new();
            let mut theirs = Vec::new();
            while theirs.len() < ROUNDS && theirs.iter().sum::<Duration>() < ENOUGH {
                theirs.push(apply(&kyverno, &policies, &usual, PODS)?);
                for _ in 0..OWN_RUNS {
                    own.push(apply(&kanon, &policies, &usual, PODS)?);
                }
            }
            let name = format!("`apply`, 1,000 Pods, {}, {mode}", language.name());
            let beside = ("Kyverno 1.17.1", percentile(&theirs, 50));
            ratio(&name, percentile(&own, 50), beside, Goal::Ahead(150.0));
        }

        let cpu = |file, pods, runs| {
            let before = rig::cpu_of_children()?;
            (0..runs).try_for_each(|_| apply(&kanon, &policies, file, pods).map(drop))?;
            anyhow::Ok((rig::cpu_of_children()? - before) / u32::try_from(pods * runs)?)
        };
        let mut few = Vec::new();
        let mut many = Vec::new();
        for _ in 0..ROUNDS {
            few.push(cpu(&usual, PODS, 10)?);
            many.push(cpu(&tenfold, 10 * PODS, 1)?);
        }
        let name = format!("`apply`, CPU per Pod of 10,000, {}", language.name());
        ratio(&name, percentile(&many, 50), ("of 1,000", percentile(&few, 50)), Goal::Within(1.2));
    }
    Ok(())
}

fn save(file: PathBuf, objects: impl IntoIterator<Item = Value>) -> Result<PathBuf> {
    let documents = objects.into_iter().map(|object| Ok(serde_saphyr::to_string(&object)?));
    std::fs::write(&file, documents.collect::<Result<Vec<_>>>()?.join("---\n"))?;
    Ok(file)
}

/// The time of one run, which must find that a tenth of the Pods fail one rule each.
fn apply(program: &Path, policies: &Path, resources: &Path, pods: usize) -> Result<Duration> {
    let start = Instant::now();
    let ran = Command::new(program)
        .arg("apply")
        .arg(policies)
        .arg("--resource")
        .arg(resources)
        .output()?;
    let took = start.elapsed();
    let said = String::from_utf8_lossy(&ran.stdout);
    let summary = said.lines().rfind(|line| line.starts_with("pass: "));
    let summary = summary.with_context(|| String::from_utf8_lossy(&ran.stderr).into_owned())?;
    let expected = format!(", fail: {}, warn: 0, error: 0,", pods / 10);
    ensure!(summary.contains(&expected), "{} says {summary}", program.display());
    Ok(took)
}
