//! The fields that the Pod Security Standards restrict, which a `podSecurity` rule does not spell out.

use policy_model::object;
use serde_json::Value;

use super::{Reader, Role, Wish, flow::Flow};
use crate::derive::place::{Step, place, under};

/// Each field with the values that matter. The standards allow the first, where `-` is none.
type Fields = &'static [(&'static str, &'static str)];

const OF_POD: Fields = &[
    ("hostNetwork", "-"),
    ("hostPID", "-"),
    ("hostIPC", "-"),
    ("hostUsers", "-"),
    ("os.name", "- windows linux"),
    ("volumes.[].hostPath.path", "- /a"),
    ("volumes.[].nfs", "-"),
    ("volumes.[].gitRepo", "-"),
    ("volumes.[].configMap", "-"),
    ("volumes.[].image", "-"),
    (
        "securityContext.sysctls.[].name",
        "- kernel.msgmax kernel.shm_rmid_forced net.ipv4.ip_local_reserved_ports \
         net.ipv4.tcp_fin_timeout net.ipv4.tcp_rmem",
    ),
];
const OF_BOTH: Fields = &[
    ("securityContext.runAsNonRoot", "true"),
    ("securityContext.runAsUser", "- 0"),
    ("securityContext.seccompProfile.type", "RuntimeDefault Localhost Unconfined"),
    ("securityContext.appArmorProfile.type", "- RuntimeDefault Localhost Unconfined"),
    ("securityContext.seLinuxOptions.type", "- container_t container_engine_t spc_t"),
    ("securityContext.seLinuxOptions.user", "-"),
    ("securityContext.seLinuxOptions.role", "-"),
    ("securityContext.windowsOptions.hostProcess", "-"),
];
const OF_CONTAINER: Fields = &[
    ("securityContext.allowPrivilegeEscalation", "false"),
    ("securityContext.capabilities.drop.[]", "ALL"),
    ("securityContext.capabilities.add.[]", "- NET_BIND_SERVICE CHOWN SYS_ADMIN"),
    ("securityContext.privileged", "-"),
    ("securityContext.procMount", "- Default Unmasked"),
    ("ports.[].hostPort", "- 80"),
    ("livenessProbe.httpGet.host", "-"),
    ("readinessProbe.tcpSocket.host", "-"),
    ("lifecycle.preStop.httpGet.host", "-"),
];
const APP_ARMOR: &str = "container.apparmor.security.beta.kubernetes.io/a";

impl Reader {
    /// `spec` is that of a rule, or an exception's list of exclusions.
    pub(super) fn pod_security(&mut self, spec: &Value) {
        self.restricted("object.spec", OF_POD.iter().chain(OF_BOTH));
        for list in ["containers", "initContainers", "ephemeralContainers"] {
            self.restricted(&format!("object.spec.{list}.[]"), OF_BOTH.iter().chain(OF_CONTAINER));
        }
        let profiles = ["runtime/default", "localhost/a", "unconfined"].map(Value::from);
        let annotation = under(&place("object.metadata.annotations"), Step::Key(APP_ARMOR.into()));
        self.clue(annotation, profiles.into(), Wish::Absent);
        self.close(Role::Check, spec);
        for exclusion in spec.as_array().map_or(object::items(spec, "/exclude"), Vec::as_slice) {
            let constants =
                |name| Flow::constant(exclusion.get(name).unwrap_or(&Value::Null)).constants;
            let field = object::text(exclusion, "/restrictedField").replace("[*]", ".[]");
            self.wanted("images.containers.*", &constants("images"));
            self.wanted(&format!("object.{field}"), &constants("values"));
            self.close(Role::Check, exclusion);
        }
    }

    fn restricted(
        &mut self,
        owner: &str,
        fields: impl Iterator<Item = &'static (&'static str, &'static str)>,
    ) {
        for (field, values) in fields {
            let wish = match values.split(' ').next() {
                Some("-") | None => Wish::Absent,
                Some(allowed) => Wish::Value(allowed.into()),
            };
            let constants = values.split(' ').filter(|it| *it != "-").map(Value::from).collect();
            self.clue(place(&format!("{owner}.{field}")), constants, wish);
        }
    }
}
