# Both hooks run the `kanon` on the PATH.
- id: kanon-lint
  name: kanon lint
  description: Finds what makes a Kyverno policy do other than it says.
  language: system
  entry: kanon lint --allow-empty
  types_or: [yaml, json]
  # Policies are checked against one another, so they go to one process.
  require_serial: true
- id: kanon-test
  name: kanon test
  description: Runs every kyverno-test.yaml.
  language: system
  entry: kanon test --fail-only
  args: [.]
  types_or: [yaml, json]
  pass_filenames: false
