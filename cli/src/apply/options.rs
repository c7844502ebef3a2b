//! The flags of `kanon apply`, which are Kyverno's.

use std::path::PathBuf;

use clap::{ArgAction, Args, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

#[derive(Args)]
pub struct Options {
    /// Files, folders, git URLs, or - for standard input
    #[arg(required = true, value_name = "POLICY")]
    pub policies: Vec<String>,
    /// Resources: files, folders, URLs or -; with --cluster, names
    #[arg(short, long, alias = "resources", value_name = "PATH", value_delimiter = ',')]
    pub resource: Vec<String>,
    /// JSON payloads that are not Kubernetes objects
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    pub json: Vec<PathBuf>,
    /// PolicyExceptions
    #[arg(short, long, alias = "exceptions", value_name = "PATH", value_delimiter = ',')]
    pub exception: Vec<String>,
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
    /// CustomResourceDefinitions, which tell the scope and plural of custom kinds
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
    /// Only this namespace
    #[arg(short, long, default_value = "", hide_default_value = true, help_heading = "Cluster")]
    pub namespace: String,
    /// Only resources that have no namespace
    #[arg(long, help_heading = "Cluster")]
    pub cluster_wide_resources: bool,
    /// How many objects to fetch per call
    #[arg(long, default_value_t = 100, help_heading = "Cluster")]
    pub batch_size: u32,
    /// Warns of a kind that cannot be listed, rather than stopping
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

    /// Writes mutated and generated objects to a .yaml file or a folder
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Prints only mutated and generated objects, for piping to kubectl
    #[arg(short = 'i', long, help_heading = "Output")]
    pub stdin: bool,
    /// Prints the results as a report
    #[arg(short, long, help_heading = "Output")]
    pub policy_report: bool,
    /// The format of the report
    #[arg(long, default_value = "yaml", help_heading = "Output")]
    pub output_format: Format,
    /// Prints the results as a table
    #[arg(short, long, help_heading = "Output")]
    pub table: bool,
    /// Adds messages to the table
    #[arg(long, help_heading = "Output")]
    pub detailed_results: bool,
    /// Prints a PolicyException for each violation
    #[arg(long, help_heading = "Output")]
    pub generate_exceptions: bool,
    /// How long those exceptions last
    #[arg(long, default_value = "720h", value_parser = duration, help_heading = "Output")]
    pub generated_exception_ttl: i64,
    /// Prints no colour, even on a terminal
    #[arg(long, help_heading = "Output")]
    pub remove_color: bool,

    /// Counts a failure of an Audit rule as a warning
    #[arg(long, help_heading = "Exit code")]
    pub audit_warn: bool,
    /// The exit code if there are warnings, but no failures or errors
    #[arg(long, default_value_t = 0, help_heading = "Exit code")]
    pub warn_exit_code: u8,
    /// Uses that code also if nothing passed
    #[arg(long, help_heading = "Exit code")]
    pub warn_no_pass: bool,
}

impl Options {
    /// Whether standard output is for people rather than for a program.
    pub fn narrates(&self) -> bool {
        !(self.stdin || self.policy_report || self.generate_exceptions)
    }
}

fn duration(text: &str) -> Result<i64, &'static str> {
    expr::duration::parse(text).ok_or("expected a duration such as 720h")
}
