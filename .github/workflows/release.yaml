name: Release files
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      registry:
        description: The registry and path that the chart and install.yaml name for the images
        required: true
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      REGISTRY: ${{ inputs.registry || vars.IMAGE_REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo release-files --registry "$REGISTRY"
      # The check runs the webhook's image in a user namespace, which Ubuntu forbids by default.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo test -p e2e --test release
      - uses: actions/upload-artifact@v4
        with:
          name: release-files
          path: target/release-files
