name: Kanon
description: Lints, tests and applies Kyverno policies, and shows the findings in the pull request.
inputs:
  policies:
    description: The files and folders of the policies, one on each line.
    required: true
  tests:
    description: The folders with kyverno-test.yaml files, one on each line.
  resources:
    description: The files and folders of the resources to judge, one on each line.
  crd-paths:
    description: The files and folders of CustomResourceDefinitions, one on each line.
  strict:
    description: Whether a warning of lint, or a test that no rule reaches, fails the job.
    default: "false"
  version:
    description: The release to download, such as v0.1.0. By default the kanon on the PATH, or else the action's own release.
  downloads:
    description: The URL of a folder that holds that release's files, in place of GitHub's.
runs:
  using: composite
  steps:
    - name: Install Kanon
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
        DOWNLOADS: ${{ inputs.downloads }}
        OWN_VERSION: ${{ github.action_ref }}
        REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/deploy/action/install"
    - name: Check the policies
      shell: bash
      env:
        POLICIES: ${{ inputs.policies }}
        TESTS: ${{ inputs.tests }}
        RESOURCES: ${{ inputs.resources }}
        CRD_PATHS: ${{ inputs.crd-paths }}
        STRICT: ${{ inputs.strict }}
      run: bash "$GITHUB_ACTION_PATH/deploy/action/check"
