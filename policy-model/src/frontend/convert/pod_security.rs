//! The Pod Security Standards in CEL. It follows `language/pod_security/checks.rs` control for control.

use super::{
    Obstacle, Refusal,
    check::Check,
    code::Code,
    fault::Fault,
    scope::Scope,
    term::{Origin, Term, stream::Stream},
    text,
    validation::Validation,
};
use crate::language::pod_security::{
    PodSecurity,
    checks::{
        self, DEFAULT_CAPABILITIES, PROBE_HANDLERS, SAFE_SYSCTLS, SE_LINUX_TYPES, SECCOMP,
        VOLUME_TYPES,
    },
};
use crate::resource::images::pod_template;

/// An exclusion, with where it counts.
pub(super) type Exemption = (api::PodSecurityExclusion, Code);

struct Control<'c> {
    scope: &'c Scope<'c>,
    pod: &'c Term,
    minor: u32,
    exemptions: Vec<&'c Exemption>,
}

/// The Pod's spec or one of its containers, or an element of a list in one.
#[derive(Clone)]
struct Owner {
    term: Term,
    /// As an exclusion names it.
    path: String,
    image: Option<Code>,
}

impl Scope<'_> {
    pub fn pod_security(
        &self,
        source: &api::PodSecurity,
        exemptions: &[Exemption],
    ) -> Result<Vec<Validation>, Refusal> {
        let standard =
            PodSecurity::compile(source).map_err(|it| Refusal::new(Obstacle::Invalid, it))?;
        let kinds = &self.unit.kinds;
        let has_pod =
            |kind: &str| matches!(kind, "Pod" | "PodTemplate") || pod_template(kind).is_some();
        if let Some(other) = kinds.own.iter().find(|it| !has_pod(&it.kind)) {
            return Err(Refusal::new(
                Obstacle::Feature,
                format_args!("`podSecurity` for {}", other.kind),
            ));
        }
        let object = self.object();
        let pod =
            if kinds.all().all(|it| it.kind == "Pod") { object } else { self.template_of(&object) };
        let own: Vec<_> = source.exclude.iter().map(|it| (it.clone(), Code::from(true))).collect();
        let control = |check: &&checks::Check| {
            let exemptions =
                own.iter().chain(exemptions).filter(|(it, _)| it.control_name == check.control);
            let control = Control {
                scope: self,
                pod: &pod.assumed(),
                minor: standard.minor,
                exemptions: exemptions.collect(),
            };
            let fault = control.fault(check.id)?.when(&pod.is_present());
            let message = format!(
                "It violates PodSecurity \"{}:{}\": {}",
                standard.level, standard.version, check.reason
            );
            Ok(Validation { check: Check::of(fault), message: message.as_str().into() })
        };
        standard.checks.iter().map(control).collect()
    }
}

impl Owner {
    fn get(&self, path: &str) -> Term {
        path.split('.').fold(self.term.clone(), |term, key| term.field(key))
    }
}

fn listed<'t>(value: &Code, texts: impl IntoIterator<Item = &'t &'t str>) -> Code {
    value.among(texts.into_iter().map(|it| Code::from(*it)))
}

impl Control<'_> {
    fn fault(&self, id: &str) -> Result<Fault, Refusal> {
        const PROFILES: [&str; 2] = ["RuntimeDefault", "Localhost"];
        let spec = self.spec();
        let allowed = |list: &'static [(&str, u32)]| {
            list.iter().filter(|(_, since)| *since <= self.minor).map(|(name, _)| name)
        };
        let unset = |owner: &Owner, field: &str| self.allow(owner, field, false.into(), |it| !it);
        let confined = |field| {
            self.owners(&|it| {
                self.allow(it, field, "RuntimeDefault".into(), |it| listed(&it, &PROFILES))
            })
        };
        let empty =
            |owner: &Owner, field: &str| self.allow(owner, field, "".into(), |it| it.equals(""));
        let on_linux =
            Code::from(self.minor < 25).or(!spec.get("os.name").or("").equals("windows"));
        Ok(match id {
            "allowPrivilegeEscalation" => {
                self.containers(&|it| self.escalation(it)).when(&on_linux)
            }
            "appArmorProfile" => Fault::Any(vec![
                confined("securityContext.appArmorProfile.type"),
                self.app_armor_annotations(),
            ]),
            "capabilities_baseline" => self.containers(&|it| self.added(it, DEFAULT_CAPABILITIES)),
            "capabilities_restricted" => self
                .containers(&|it| {
                    Fault::Any(vec![self.dropped(it), self.added(it, &["NET_BIND_SERVICE"])])
                })
                .when(&on_linux),
            "hostNamespaces" => {
                Fault::Any(["hostNetwork", "hostPID", "hostIPC"].map(|it| unset(&spec, it)).into())
            }
            "hostPathVolumes" => self.each(&spec, "volumes", &|volume| {
                let path = volume.get("hostPath.path").or("");
                self.single(volume, "hostPath", volume.get("hostPath").is_present(), Some(path))
            }),
            "hostPorts" => self.containers(&|container| {
                self.each(container, "ports", &|port| {
                    self.allow(port, "hostPort", 0.into(), |it| it.equals(0))
                })
            }),
            "hostProbesAndHostLifecycle" => self.containers(&|container| {
                let fields = PROBE_HANDLERS
                    .map(|it| ["httpGet", "tcpSocket"].map(|way| format!("{it}.{way}.host")));
                Fault::Any(fields.iter().flatten().map(|it| empty(container, it)).collect())
            }),
            "privileged" => self.containers(&|it| unset(it, "securityContext.privileged")),
            "procMount" => self.containers(&|it| {
                self.allow(it, "securityContext.procMount", "Default".into(), |it| {
                    it.equals("Default")
                })
            }),
            "restrictedVolumes" => self.each(&spec, "volumes", &|volume| self.volume_types(volume)),
            "runAsNonRoot" => {
                const FIELD: &str = "securityContext.runAsNonRoot";
                let stated = self.owners(&|it| self.allow(it, FIELD, true.into(), |it| it));
                Fault::Any(vec![stated, self.inherited(FIELD, spec.get(FIELD).or(false))?])
            }
            "runAsUser" => self.owners(&|it| {
                self.allow(it, "securityContext.runAsUser", 1.into(), |it| !it.equals(0))
            }),
            "seLinuxOptions" => self.owners(&|owner| {
                let field = |name| format!("securityContext.seLinuxOptions.{name}");
                let kind = self.allow(owner, &field("type"), "".into(), |it| {
                    listed(&it, allowed(SE_LINUX_TYPES))
                });
                Fault::Any(vec![kind, empty(owner, &field("user")), empty(owner, &field("role"))])
            }),
            "seccompProfile_baseline" => confined(SECCOMP),
            "seccompProfile_restricted" => {
                // The baseline's check, which every restricted rule has too, finds a wrong profile.
                let strict = Self { exemptions: Vec::new(), ..*self };
                let is_wrong = strict.fault("seccompProfile_baseline")?.holds();
                let inherited =
                    self.inherited(SECCOMP, listed(&spec.get(SECCOMP).or(""), &PROFILES))?;
                inherited.when(&on_linux.and(!is_wrong))
            }
            "sysctls" => self.each(&spec, "securityContext.sysctls", &|sysctl| {
                let name = sysctl.get("name").or("");
                self.single(sysctl, "name", !listed(&name, allowed(SAFE_SYSCTLS)), Some(name))
            }),
            "windowsHostProcess" => {
                self.owners(&|it| unset(it, "securityContext.windowsOptions.hostProcess"))
            }
            _ => return Err(Refusal::new(Obstacle::Feature, format_args!("the check {id}"))),
        })
    }

    fn spec(&self) -> Owner {
        Owner { term: self.pod.field("spec").assumed(), path: "spec".into(), image: None }
    }

    fn each(&self, owner: &Owner, field: &str, fault: &dyn Fn(&Owner) -> Fault) -> Fault {
        self.scope.closed(|| {
            let elements = self.scope.elements(&owner.get(field));
            let path = format!("{}.{field}[*]", owner.path);
            fault(&Owner { term: elements.item.clone(), path, image: owner.image.clone() })
                .within(&elements)
        })
    }

    fn containers(&self, fault: &dyn Fn(&Owner) -> Fault) -> Fault {
        let with_image =
            |it: &Owner| fault(&Owner { image: Some(it.get("image").or("")), ..it.clone() });
        let lists = ["containers", "initContainers", "ephemeralContainers"];
        Fault::Any(lists.map(|list| self.each(&self.spec(), list, &with_image)).into())
    }

    fn owners(&self, fault: &dyn Fn(&Owner) -> Fault) -> Fault {
        Fault::Any(vec![fault(&self.spec()), self.containers(fault)])
    }

    /// A violation unless the field is absent or passes `test`, as `default` does.
    fn allow(
        &self,
        owner: &Owner,
        field: &str,
        default: Code,
        test: impl Fn(Code) -> Code,
    ) -> Fault {
        let value = owner.get(field).or(default);
        self.single(owner, field, !test(value.clone()), Some(value))
    }

    fn single(&self, owner: &Owner, field: &str, holds: Code, value: Option<Code>) -> Fault {
        let path = format!("{}.{field}", owner.path);
        let allows = |values: &[String]| {
            Code::all(
                value
                    .iter()
                    .map(|it| text::matches_any(&Code::call("string", [it.clone()]), values)),
            )
        };
        let exempt = self.exempt(owner, &|it| (it == path).into(), &allows);
        Fault::single(holds.and(!exempt), field, value.clone())
    }

    /// `is_field` tests an exclusion's `restrictedField`, and `allows` its values.
    fn exempt(
        &self,
        owner: &Owner,
        is_field: &dyn Fn(&str) -> Code,
        allows: &dyn Fn(&[String]) -> Code,
    ) -> Code {
        Code::any(self.exemptions.iter().map(|(exclusion, counts)| {
            let is_owner = match &owner.image {
                Some(image) => text::matches_any(image, &exclusion.images),
                None => exclusion.images.is_empty().into(),
            };
            let field = exclusion.restricted_field.as_deref().filter(|it| !it.is_empty());
            Code::all([
                counts.clone(),
                is_owner,
                field.map_or(true.into(), |it| is_field(it).and(allows(&exclusion.values))),
            ])
        }))
    }

    fn escalation(&self, container: &Owner) -> Fault {
        const FIELD: &str = "securityContext.allowPrivilegeEscalation";
        let path = format!("{}.{FIELD}", container.path);
        let field = container.get(FIELD);
        let allows = |values: &[String]| {
            let allows = |text: &str| text::matches_any(&text.into(), values);
            field.is_present().choose(
                allows("true"),
                container.get("securityContext").is_present().implies(allows("nil")),
            )
        };
        let exempt = self.exempt(container, &|it| (it == path).into(), &allows);
        Fault::single(field.or(true).and(!exempt), FIELD, field.shown())
    }

    /// An exclusion must allow all the `names` in a list of capabilities.
    fn capabilities(
        &self,
        container: &Owner,
        list: &str,
        names: impl Fn(&Code) -> Code,
    ) -> (Stream, Code) {
        let field = format!("securityContext.capabilities.{list}");
        let path = format!("{}.{field}", container.path);
        let all = self.scope.closed(|| self.scope.elements(&container.get(&field))).as_set();
        let name = all.item.value();
        let named = all.keeping(&names(&name));
        let exempt = self.exempt(container, &|it| (it == path).into(), &|values| {
            named.every(text::matches_any(&name, values))
        });
        (named, exempt)
    }

    fn added(&self, container: &Owner, allowed: &[&str]) -> Fault {
        let (forbidden, exempt) =
            self.capabilities(container, "add", |name| !listed(name, allowed));
        Fault::single(true.into(), "capabilities", []).within(&forbidden).when(&!exempt)
    }

    fn dropped(&self, container: &Owner) -> Fault {
        let (dropped, exempt) = self.capabilities(container, "drop", |_| true.into());
        let holds = (!dropped.exists(dropped.item.value().equals("ALL"))).and(!exempt);
        let each = Fault::single(true.into(), "capabilities", []).within(&dropped).when(&holds);
        let none =
            Fault::single(holds.and(!dropped.exists(true.into())), "drops no capability", []);
        Fault::Summed(holds, vec![each, none])
    }

    fn app_armor_annotations(&self) -> Fault {
        let annotations = self.pod.field("metadata").field("annotations");
        let keys = Stream::of_keys(&annotations, "key".into());
        let key = keys.item.value();
        let value = annotations.value().index(&key);
        let is_field = |field: &str| {
            let named =
                field.strip_prefix("metadata.annotations[").and_then(|it| it.strip_suffix(']'));
            named.map_or(false.into(), |it| key.equals(it))
        };
        let exempt =
            self.exempt(&self.spec(), &is_field, &|values| text::matches_any(&value, values));
        let holds = Code::all([
            text::matches(&key, "container.apparmor.security.beta.kubernetes.io/*"),
            !text::matches_any(&value, &["", "runtime/default", "localhost/*"].map(String::from)),
            !exempt,
        ]);
        Fault::single(holds, "", [value]).within(&keys)
    }

    fn volume_types(&self, volume: &Owner) -> Fault {
        let keys = Stream::of_keys(
            &Term { origin: Origin::Plain, ..volume.term.clone() },
            "source".into(),
        );
        let key = keys.item.value();
        let is_field = |field: &str| {
            field.strip_prefix("spec.volumes[*].").map_or(false.into(), |it| key.equals(it))
        };
        let exempt = self.exempt(volume, &is_field, &|_| true.into());
        let holds = (!listed(&key, ["name"].iter().chain(VOLUME_TYPES))).and(!exempt);
        Fault::single(holds, "", [volume.term.value().index(&key)]).within(&keys)
    }

    /// The containers that leave the field to a Pod that does not set it well.
    fn inherited(&self, field: &str, is_set_well: Code) -> Result<Fault, Refusal> {
        let is_whole = |(it, counts): &&Exemption| {
            it.images == ["*"] && it.restricted_field.is_none() && counts.is(true)
        };
        let excuses_one = |(it, _): &&Exemption| {
            it.images.is_empty()
                && it
                    .restricted_field
                    .as_ref()
                    .is_none_or(|it| it.is_empty() || it.starts_with("spec.containers"))
        };
        if self.exemptions.iter().any(excuses_one) && !self.exemptions.iter().any(is_whole) {
            let construct = "an exclusion without `images`, which also excuses one container for leaving the field unset";
            return Err(Refusal::new(Obstacle::Expression, construct).at("exclude"));
        }
        Ok(self
            .containers(&|it| self.single(it, field, !it.get(field).is_present(), None))
            .when(&!is_set_well))
    }
}
