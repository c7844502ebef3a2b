//! The converter takes an expression if the API server does.

use e2e::*;

use super::{convert, policy};

const CONFIG_MAPS: &str =
    "{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}";

fn accepts(cluster: &Cluster, native: &Value) -> Result<Result<(), String>> {
    let reply = cluster.post(native, "dryRun=All")?;
    Ok(if reply.status < 300 { Ok(()) } else { Err(reply.body) })
}

/// In `expressions.txt`, a line with `!` is one that both must refuse.
#[test]
fn is_refused_here_if_it_is_there() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    let mut source = policy(
        "p",
        CONFIG_MAPS,
        "variables: [{name: maybe, expression: 'object.?data'}], validations: [expression: 'variables.maybe.hasValue()']",
    );
    let mut unconverted = convert(&source, &[])?.documents.remove(0);
    let mut faults = Vec::new();
    for line in include_str!("expressions.txt").lines().filter(|it| !it.is_empty()) {
        let expression = line.trim_start_matches("! ");
        source["spec"]["validations"] = json!([{"expression": expression}]);
        unconverted["spec"]["validations"] = source["spec"]["validations"].clone();
        policy_model::Policy::compile(&source).context(line)?;
        match (convert(&source, &[]), expression == line) {
            (Ok(rewrite), true) => faults.extend(accepts(&cluster, &rewrite.documents[0])?.err()),
            (Ok(_), false) => faults.push(format!("{line}: converted")),
            (Err(refusal), true) => faults.push(format!("{line}: {refusal}")),
            (Err(_), false) if accepts(&cluster, &unconverted)?.is_ok() => {
                faults.push(format!("{line}: the API server takes it"));
            }
            (Err(_), false) => {}
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
