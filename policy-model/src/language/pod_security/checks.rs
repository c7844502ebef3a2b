//! The checks of the baseline and restricted levels.

use serde_json::Value;

use super::pod::{Fault, FieldError, Owner, Pod, at, items};

#[derive(Debug)]
pub(crate) struct Check {
    /// Kubernetes' name for the check.
    pub id: &'static str,
    /// The standard's name for the control that it belongs to.
    pub control: &'static str,
    pub reason: &'static str,
    pub(super) restricted: bool,
    /// The first minor version of Kubernetes that has it.
    pub(super) since: u32,
    pub(super) run: fn(&mut Pod<'_>),
}

const fn baseline(
    id: &'static str,
    control: &'static str,
    reason: &'static str,
    run: fn(&mut Pod<'_>),
) -> Check {
    Check { id, control, reason, restricted: false, since: 0, run }
}

const fn restricted(
    id: &'static str,
    control: &'static str,
    reason: &'static str,
    run: fn(&mut Pod<'_>),
) -> Check {
    Check { restricted: true, ..baseline(id, control, reason, run) }
}

impl Check {
    const fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }
}

/// In the order in which messages list them.
#[rustfmt::skip]
pub(super) static CHECKS: [Check; 18] = [
    restricted("allowPrivilegeEscalation", "Privilege Escalation", "allowPrivilegeEscalation != false", privilege_escalation),
    baseline("appArmorProfile", "AppArmor", "forbidden AppArmor profile", app_armor),
    baseline("capabilities_baseline", "Capabilities", "non-default capabilities", default_capabilities),
    restricted("capabilities_restricted", "Capabilities", "unrestricted capabilities", dropped_capabilities).since(22),
    baseline("hostNamespaces", "Host Namespaces", "host namespaces", host_namespaces),
    baseline("hostPathVolumes", "HostPath Volumes", "hostPath volumes", host_paths),
    baseline("hostPorts", "Host Ports", "hostPort", host_ports),
    baseline("hostProbesAndHostLifecycle", "", "probe or lifecycle host", probe_hosts).since(34),
    baseline("privileged", "Privileged Containers", "privileged", privileged),
    baseline("procMount", "/proc Mount Type", "procMount", proc_mount),
    restricted("restrictedVolumes", "Volume Types", "restricted volume types", volume_types),
    restricted("runAsNonRoot", "Running as Non-root", "runAsNonRoot != true", non_root),
    restricted("runAsUser", "Running as Non-root user", "runAsUser=0", non_root_user).since(23),
    baseline("seLinuxOptions", "SELinux", "seLinuxOptions", se_linux),
    baseline("seccompProfile_baseline", "Seccomp", "seccompProfile", seccomp_confined),
    restricted("seccompProfile_restricted", "Seccomp", "seccompProfile", seccomp_required),
    baseline("sysctls", "Sysctls", "forbidden sysctls", sysctls),
    baseline("windowsHostProcess", "HostProcess", "hostProcess", host_process),
];

pub(crate) const DEFAULT_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
pub(crate) const VOLUME_TYPES: &[&str] = &[
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
/// Each with the first minor version that allows it.
pub(crate) const SAFE_SYSCTLS: &[(&str, u32)] = &[
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
];
pub(crate) const SE_LINUX_TYPES: &[(&str, u32)] = &[
    ("", 0),
    ("container_t", 0),
    ("container_init_t", 0),
    ("container_kvm_t", 0),
    ("container_engine_t", 31),
];
pub(crate) const PROBE_HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];
pub(crate) const SECCOMP: &str = "securityContext.seccompProfile.type";

fn is_false(value: &Value) -> bool {
    value == false
}

fn is_confining_profile(kind: &Value) -> bool {
    kind == "RuntimeDefault" || kind == "Localhost"
}

fn is_listed(list: &[(&str, u32)], minor: u32, value: &Value) -> bool {
    list.iter().any(|(name, since)| value == name && *since <= minor)
}

fn privilege_escalation(pod: &mut Pod<'_>) {
    const FIELD: &str = "securityContext.allowPrivilegeEscalation";
    if pod.is_windows() {
        return;
    }
    for container in pod.containers() {
        match (pod.get(container, "securityContext"), pod.get(container, FIELD)) {
            (None, _) => pod.report(container, FIELD, Fault::Required),
            (_, None) => pod.report(container, FIELD, Fault::Nil),
            _ => pod.allow(container, FIELD, is_false),
        }
    }
}

fn app_armor(pod: &mut Pod<'_>) {
    for owner in pod.owners() {
        pod.allow(owner, "securityContext.appArmorProfile.type", is_confining_profile);
    }
    for (key, value) in
        at(pod.metadata, "annotations").and_then(Value::as_object).into_iter().flatten()
    {
        let profile = value.as_str().unwrap_or_default();
        if key.starts_with("container.apparmor.security.beta.kubernetes.io/")
            && !(matches!(profile, "" | "runtime/default") || profile.starts_with("localhost/"))
        {
            let path = format!("metadata.annotations[{key}]");
            pod.errors.push(FieldError { container: None, path, fault: Fault::Value(value) });
        }
    }
}

fn sorted_names<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<&'a str> {
    let mut names: Vec<_> = values.map(|value| value.as_str().unwrap_or_default()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn added_capabilities<'a>(pod: &mut Pod<'a>, container: Owner<'a>, allowed: &[&str]) {
    const FIELD: &str = "securityContext.capabilities.add";
    let added = items(pod.get(container, FIELD));
    let forbidden = sorted_names(added.filter(|name| !allowed.iter().any(|known| *name == known)));
    if !forbidden.is_empty() {
        pod.report(container, FIELD, Fault::Values(forbidden));
    }
}

fn default_capabilities(pod: &mut Pod<'_>) {
    pod.containers().for_each(|container| added_capabilities(pod, container, DEFAULT_CAPABILITIES));
}

fn dropped_capabilities(pod: &mut Pod<'_>) {
    const FIELD: &str = "securityContext.capabilities.drop";
    if pod.is_windows() {
        return;
    }
    for container in pod.containers() {
        let dropped = pod.get(container, FIELD);
        if !items(dropped).any(|name| name == "ALL") {
            let names = sorted_names(items(dropped));
            let fault = if names.is_empty() { Fault::Required } else { Fault::Values(names) };
            pod.report(container, FIELD, fault);
        }
    }
    pod.containers()
        .for_each(|container| added_capabilities(pod, container, &["NET_BIND_SERVICE"]));
}

fn host_namespaces(pod: &mut Pod<'_>) {
    for field in ["hostNetwork", "hostPID", "hostIPC"] {
        pod.allow(None, field, is_false);
    }
}

fn host_paths(pod: &mut Pod<'_>) {
    for (index, volume) in items(pod.get(None, "volumes")).enumerate() {
        if let Some(source) = at(volume, "hostPath") {
            let fault = Fault::Value(at(source, "path").unwrap_or(source));
            pod.report(None, &format!("volumes[{index}].hostPath"), fault);
        }
    }
}

fn host_ports(pod: &mut Pod<'_>) {
    for container in pod.containers() {
        for (index, port) in items(pod.get(container, "ports")).enumerate() {
            if let Some(number) = at(port, "hostPort").filter(|number| **number != 0) {
                pod.report(container, &format!("ports[{index}].hostPort"), Fault::Value(number));
            }
        }
    }
}

fn probe_hosts(pod: &mut Pod<'_>) {
    for container in pod.containers() {
        for name in PROBE_HANDLERS {
            let Some(handler) = pod.get(container, name) else { continue };
            for field in ["httpGet.host", "tcpSocket.host"] {
                if let Some(host) = at(handler, field).filter(|host| **host != "") {
                    pod.report(container, &format!("{name}.{field}"), Fault::Value(host));
                }
            }
        }
    }
}

fn privileged(pod: &mut Pod<'_>) {
    pod.containers()
        .for_each(|container| pod.allow(container, "securityContext.privileged", is_false));
}

fn proc_mount(pod: &mut Pod<'_>) {
    for container in pod.containers() {
        pod.allow(container, "securityContext.procMount", |kind| kind == "Default");
    }
}

fn volume_types(pod: &mut Pod<'_>) {
    for (index, volume) in items(pod.get(None, "volumes")).enumerate() {
        // A volume without a source is an emptyDir.
        for (kind, source) in volume.as_object().into_iter().flatten() {
            if kind != "name" && !source.is_null() && !VOLUME_TYPES.contains(&kind.as_str()) {
                pod.report(None, &format!("volumes[{index}].{kind}"), Fault::Forbidden);
            }
        }
    }
}

/// Reports the containers that leave `field` to a Pod that does not set it well.
fn require_inherited(pod: &mut Pod<'_>, field: &str, allowed: fn(&Value) -> bool) {
    if !pod.get(None, field).is_some_and(allowed) {
        for container in pod.containers() {
            if pod.get(container, field).is_none() {
                pod.report(container, field, Fault::Required);
            }
        }
    }
}

fn non_root(pod: &mut Pod<'_>) {
    const FIELD: &str = "securityContext.runAsNonRoot";
    pod.owners().for_each(|owner| pod.allow(owner, FIELD, |value| value == true));
    require_inherited(pod, FIELD, |value| value == true);
}

fn non_root_user(pod: &mut Pod<'_>) {
    pod.owners().for_each(|owner| pod.allow(owner, "securityContext.runAsUser", |id| *id != 0));
}

fn se_linux(pod: &mut Pod<'_>) {
    let minor = pod.minor;
    for owner in pod.owners() {
        if pod.get(owner, "securityContext.seLinuxOptions").is_some() {
            let is_safe = |kind: &Value| is_listed(SE_LINUX_TYPES, minor, kind);
            pod.allow(owner, "securityContext.seLinuxOptions.type", is_safe);
            pod.allow(owner, "securityContext.seLinuxOptions.user", |user| user == "");
            pod.allow(owner, "securityContext.seLinuxOptions.role", |role| role == "");
        }
    }
}

fn seccomp_confined(pod: &mut Pod<'_>) {
    pod.owners().for_each(|owner| pod.allow(owner, SECCOMP, is_confining_profile));
}

fn seccomp_required(pod: &mut Pod<'_>) {
    if pod.is_windows() {
        return;
    }
    seccomp_confined(pod);
    if pod.errors.is_empty() {
        require_inherited(pod, SECCOMP, is_confining_profile);
    }
}

fn sysctls(pod: &mut Pod<'_>) {
    for (index, sysctl) in items(pod.get(None, "securityContext.sysctls")).enumerate() {
        let name = at(sysctl, "name").unwrap_or(&Value::Null);
        if !is_listed(SAFE_SYSCTLS, pod.minor, name) {
            pod.report(None, &format!("securityContext.sysctls[{index}].name"), Fault::Value(name));
        }
    }
}

fn host_process(pod: &mut Pod<'_>) {
    for owner in pod.owners() {
        pod.allow(owner, "securityContext.windowsOptions.hostProcess", is_false);
    }
}
