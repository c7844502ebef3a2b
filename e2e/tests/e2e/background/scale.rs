//! What a synchronized rule costs the API server. `KANON_NAMESPACES` sets the size.

use super::*;

#[test]
fn two_writes_for_each_object_and_none_at_rest() -> Result<()> {
    let count: usize = std::env::var("KANON_NAMESPACES").map_or(Ok(40), |count| count.parse())?;
    let mut kanon = Kanon::start(VALUES)?;
    let create = |kanon: &Kanon, numbers: std::ops::Range<usize>| {
        numbers.into_iter().try_for_each(|n| {
            kanon
                .create(format!(
                    "{{apiVersion: v1, kind: Namespace, metadata: {{name: team-{n}}}}}"
                ))
                .map(drop)
        })
    };
    create(&kanon, 0..count / 2)?;
    eventually(|| kanon.get("Secret", "kyverno/kanon-seal-key"))?;
    let mark = kanon.audit_mark()?;
    let generate = "generate: {synchronize: true, generateExisting: true, apiVersion: v1, kind: ResourceQuota, name: share, \
        namespace: '{{ request.object.metadata.name }}', data: {spec: {hard: {pods: 10, cpu: 2000m}}}}";
    kanon.apply_policy(policy("quotas", "{kinds: [Namespace], names: [team-*]}", generate))?;
    create(&kanon, count / 2..count)?;
    eventually_within(Duration::from_secs(60 + count as u64 / 4), || {
        std::thread::sleep(Duration::from_millis(count as u64));
        let made = kanon.list("ResourceQuota", "")?.len();
        anyhow::ensure!(made == count, "{made} of {count} exist");
        Ok(())
    })?;
    println!(
        "{count} objects; the controller peaked at {} KiB",
        kanon.replica(Component::Background)?.peak_memory_kib()?
    );

    kanon.restart(Component::Background)?;
    eventually_within(Duration::from_secs(60 + count as u64 / 4), || {
        let metrics = kanon.replica(Component::Background)?.metrics()?;
        let line =
            metrics.lines().find(|line| line.starts_with("kyverno_controller_reconcile_total"));
        let looked_at: usize =
            line.and_then(|line| line.rsplit(' ').next()).unwrap_or("0").parse()?;
        anyhow::ensure!(looked_at >= count, "{looked_at} of {count} were looked at");
        Ok(())
    })?;
    std::thread::sleep(QUIET);

    let mut writes = kanon.writes_since(mark)?;
    assert!(writes.iter().all(|write| write.resource != "updaterequests"));
    writes.retain(|write| write.is_by(Component::Background) && write.resource != "leases");
    let (objects, others): (Vec<_>, Vec<_>) =
        writes.iter().partition(|write| write.resource == "resourcequotas");
    // The second seals it with its UID, and is sent again if its status was written first.
    assert_eq!(objects.iter().filter(|write| write.status != 409).count(), 2 * count);
    assert!(
        matches!(others[..], [ledger] if ledger.name.starts_with("kanon-ledger-")),
        "{others:#?}"
    );
    Ok(())
}
