//! What the API server's CEL has, which is less than ours and more strictly typed.

use super::{Env, library::Overload, types::Type};

/// Those of Kubernetes 1.34 for new expressions, besides operators and `format.*`.
const FUNCTIONS: &str = "dyn type bool bytes double duration int string timestamp uint size \
    contains startsWith endsWith matches find findAll charAt indexOf lastIndexOf lowerAscii \
    upperAscii replace split substring trim join format strings.quote \
    getFullYear getMonth getDate getDayOfMonth getDayOfYear getDayOfWeek getHours getMinutes \
    getSeconds getMilliseconds \
    optional.of optional.ofNonZeroValue optional.none optional.unwrap unwrapOpt hasValue value or \
    orValue first last isSorted min max sum sets.contains sets.intersects sets.equivalent \
    url isURL getScheme getHost getHostname getPort getEscapedPath getQuery \
    quantity isQuantity sign isInteger asInteger asApproximateFloat add sub isLessThan \
    isGreaterThan compareTo semver isSemver major minor patch validate \
    ip isIP ip.isCanonical family isUnspecified isLoopback isLinkLocalMulticast isLinkLocalUnicast \
    isGlobalUnicast cidr isCIDR containsIP containsCIDR masked prefixLength \
    serviceAccount path group resource subresource namespace name fieldSelector labelSelector \
    check allowed errored error reason";

/// The fields of its typed objects that hold there what they hold here.
const FIELDS: [(&str, &str, &str); 18] = [
    ("request", "name namespace operation subResource requestSubResource", "string"),
    ("request", "kind requestKind", "groupVersionKind"),
    ("request", "resource requestResource", "groupVersionResource"),
    ("request", "userInfo", "userInfo"),
    ("request", "dryRun", "bool"),
    ("request", "options", "dyn"),
    ("groupVersionKind", "group version kind", "string"),
    ("groupVersionResource", "group version resource", "string"),
    ("userInfo", "username uid", "string"),
    ("userInfo", "groups", "list(string)"),
    ("userInfo", "extra", "map(string, list(string))"),
    ("namespace", "metadata", "namespaceMetadata"),
    ("namespace", "spec", "namespaceSpec"),
    ("namespace", "status", "namespaceStatus"),
    ("namespaceMetadata", "name generateName resourceVersion", "string"),
    ("namespaceMetadata", "labels annotations", "map(string, string)"),
    ("namespaceSpec", "finalizers", "list(string)"),
    ("namespaceStatus", "phase", "string"),
];

impl Env {
    /// The environment of a ValidatingAdmissionPolicy without parameters. What compiles in it is
    /// accepted by the API server too.
    pub fn kubernetes() -> Self {
        let mut env = Self { is_kubernetes: true, ..Self::new(&["object", "oldObject"]) };
        env.roots.push(("request".into(), Type::plain("request")));
        env.roots.push(("namespaceObject".into(), Type::plain("namespace")));
        env
    }
}

/// Whether it has this overload of one of our functions.
pub(super) fn has_overload(overload: &Overload) -> bool {
    let Overload { name, parameters, is_method, .. } = overload;
    match (*name, parameters.first()) {
        ("orValue", Some(Type::Named(receiver, _))) => *receiver == "optional_type",
        ("sign", _) => !is_method,
        ("duration", Some(argument)) => *argument != Type::INT,
        _ => {
            !name.starts_with(char::is_alphabetic)
                || name.starts_with("format.")
                || FUNCTIONS.split_whitespace().any(|it| it == *name)
        }
    }
}

/// Whether it lacks this macro of ours.
pub(super) fn lacks_macro(name: &str) -> bool {
    matches!(name, "cel.bind" | "sortBy")
}

/// Whether values of this type have fields, and no keys.
pub(super) fn is_object(name: &str) -> bool {
    FIELDS.iter().any(|(object, ..)| *object == name)
}

pub(super) fn field(object: &str, name: &str) -> Option<Type> {
    let declares = |(owner, names, _): &(&str, &str, &str)| {
        *owner == object && names.split(' ').any(|it| it == name)
    };
    let (.., mut kind) = FIELDS.into_iter().find(declares)?;
    Type::read(&mut kind)
}
