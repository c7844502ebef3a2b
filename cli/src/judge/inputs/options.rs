//! The flags that say what to judge, which are those of `kyverno apply`.

use std::path::PathBuf;

use clap::{ArgAction, Args};

use crate::world::guests::Choice;

#[derive(Args)]
#[group(id = "inputs")]
pub struct Options {
    /// Files, folders, git URLs, or - for standard input; with --cluster and none, the installed ones
    #[arg(required_unless_present = "cluster", value_name = "POLICY")]
    pub policies: Vec<String>,
    /// Resources or AdmissionReviews: files, folders, URLs or -; with --cluster, NAME or KIND/NAME
    #[arg(short, long, alias = "resources", value_name = "PATH", value_delimiter = ',')]
    pub resource: Vec<String>,
    /// Accepts a folder or an input that holds no resource
    #[arg(long)]
    pub allow_empty: bool,
    /// JSON payloads that are not Kubernetes objects
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    pub json: Vec<PathBuf>,
    /// PolicyExceptions
    #[arg(short, long, alias = "exceptions", value_name = "PATH", value_delimiter = ',')]
    pub exception: Vec<String>,
    /// The namespace whose exceptions count everywhere, while others are tenants'; * unless --cluster has one
    #[arg(long = "exceptionNamespace", alias = "exception-namespace", value_name = "NAMESPACE")]
    pub exception_namespace: Option<String>,
    /// Also takes PolicyExceptions from among the resources
    #[arg(long, alias = "exceptions-within-resources")]
    pub exceptions_with_resources: bool,
    /// Exceptions among the policies always count
    #[arg(long = "exceptions-within-policies", hide = true)]
    _exceptions_within_policies: bool,
    /// The objects that mutate-existing rules may change
    #[arg(long, alias = "target-resources", value_name = "PATH", value_delimiter = ',')]
    pub target_resource: Vec<String>,
    /// The parameters of admission policies
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    pub parameter_resource: Vec<String>,
    /// Sets a variable
    #[arg(short, long, value_name = "NAME=VALUE", value_delimiter = ',')]
    pub set: Vec<String>,
    /// A Values file
    #[arg(short = 'f', long, value_name = "FILE")]
    pub values_file: Option<PathBuf>,
    /// A UserInfo file
    #[arg(short, long, value_name = "FILE")]
    pub userinfo: Option<PathBuf>,
    /// A Context file, with objects that rules may look up
    #[arg(long, value_name = "FILE")]
    pub context_file: Option<PathBuf>,
    /// CustomResourceDefinitions, which tell the scope, plural and list keys of custom kinds
    #[arg(long, alias = "crd-path", value_name = "PATH", value_delimiter = ',')]
    pub crd_paths: Vec<PathBuf>,
    /// Lets rules read image registries
    #[arg(long)]
    pub registry: bool,

    /// Takes resources and outside data from a cluster, and writes nothing to it
    #[arg(short, long, help_heading = "Cluster")]
    pub cluster: bool,
    /// The kubeconfig context
    #[arg(long, help_heading = "Cluster")]
    pub context: Option<String>,
    /// The namespace of Kanon or Kyverno, whose flags say where exceptions count
    #[arg(long, default_value = "kyverno", value_name = "NAMESPACE", help_heading = "Cluster")]
    pub installed_in: String,
    #[command(flatten)]
    pub guest: Choice,
    /// Only this namespace
    #[arg(short, long, default_value = "", hide_default_value = true, help_heading = "Cluster")]
    pub namespace: String,
    /// Only resources that have no namespace
    #[arg(long, help_heading = "Cluster")]
    pub cluster_wide_resources: bool,
    /// How many objects to fetch per call
    #[arg(long, default_value_t = 100, help_heading = "Cluster")]
    pub batch_size: u32,
    /// Judges the other kinds when one cannot be listed, and fails only then
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true", help_heading = "Cluster")]
    pub continue_on_error: bool,
    /// Prints how long loading took
    #[arg(long, help_heading = "Cluster")]
    pub show_performance: bool,
    /// Every core is used anyway
    #[arg(long = "concurrent", hide = true)]
    _concurrent: Option<usize>,
    /// Every resource is judged anyway
    #[arg(long = "continue-on-fail", hide = true)]
    _continue_on_fail: bool,

    /// The branch of git URLs, which then go on with the path
    #[arg(short = 'b', long, help_heading = "Git")]
    pub git_branch: Option<String>,
    /// The user for git URLs
    #[arg(long, help_heading = "Git")]
    pub username: Option<String>,
    /// The password or token for git URLs
    #[arg(long, help_heading = "Git")]
    pub password: Option<String>,
}
