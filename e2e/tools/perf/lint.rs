//! `kanon lint` on the whole library.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use e2e::{Context, Result, Value, binary, ensure};

use crate::figure::{percentile, time};
use crate::rig;

pub fn measure(library: &Path) -> Result<()> {
    let mut lint = Command::new(binary("kanon")?);
    lint.args(["lint", "--output-format=json"]).arg(library);
    lint.arg("--crd-paths").arg(library.join(".chainsaw/crds"));
    let mut checked = 0;
    let mut samples = Vec::new();
    for _ in 0..5 {
        let before = rig::cpu_of_children()?;
        let report: Value = serde_json::from_slice(&lint.output()?.stdout)?;
        samples.push(rig::cpu_of_children()? - before);
        checked = report.pointer("/summary/checked").and_then(Value::as_u64).context("no count")?;
    }
    ensure!(checked > 0, "no policy was checked");
    time(
        &format!("`lint`, CPU for {checked} policies"),
        percentile(&samples, 50),
        Duration::from_secs(2),
    );
    Ok(())
}
