name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  # A path under ghcr.io, in lower case.
  REGISTRY: ${{ vars.IMAGE_REGISTRY }}
jobs:
  linux:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - name: The tag must name the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid --package kanon | sed 's/.*[@#]//')"
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo release-files --registry "$REGISTRY"
      # The checks run in user namespaces, which Ubuntu forbids by default.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo test -p e2e --test release
      - if: matrix.arch == 'amd64'
        run: |
          sudo apt-get update
          sudo apt-get install --yes qemu-system-x86 mmdebstrap debian-archive-keyring
          cargo smoke --vm
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: target/release-files
  cli:
    strategy:
      matrix:
        include:
          - {platform: darwin-arm64, runner: macos-latest, target: aarch64-apple-darwin}
          - {platform: darwin-amd64, runner: macos-latest, target: x86_64-apple-darwin}
          - {platform: windows-amd64, runner: windows-latest, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
      - run: rustup target add ${{ matrix.target }}
      - run: cargo build --release --locked --package kanon --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          if-no-files-found: error
          path: |
            target/${{ matrix.target }}/release/kanon
            target/${{ matrix.target }}/release/kanon.exe
  publish:
    needs: [linux, cli]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
      # For signing without a key.
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: sigstore/cosign-installer@v3
      - uses: actions/download-artifact@v4
        with:
          path: target/builds
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - run: >-
          cargo release-publish target/builds --registry "$REGISTRY" --out target/downloads
          --downloads "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Sign
        working-directory: target/downloads
        run: |
          xargs cosign sign --yes --recursive <digests.txt
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md target/downloads/*
