name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    # .ci/run takes some of its tools from Debian. The Rust action below picks the toolchain.
    container:
      image: docker.io/library/rust:bookworm
      # The tests start and kill servers, which something has to reap.
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
      # The control plane, Helm and the other tools of .ci/run come through micromamba and apt.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: apt-get update
      - run: .ci/run
      - name: Compare the CRDs with Karpenter's
        run: cargo xtask vendor-core-crds

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # Cargo cannot fetch from a shallow clone.
          fetch-depth: 0
      - uses: ./.github/actions/rust
      - run: .ci/package

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sudo apt-get update && sudo apt-get install --yes buildah
      - run: sudo GIT_COMMIT="$GITHUB_SHA" .ci/image

  image-arm64:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v4
      - name: Cross-compile as a release does
        run: docker buildx build --platform linux/arm64 --output "type=local,dest=$RUNNER_TEMP/image" .
      - name: Plan under emulation
        run: |
          sudo apt-get update && sudo apt-get install --yes qemu-user
          qemu-aarch64 "$RUNNER_TEMP/image/karpenter-hetzner" plan -f examples/nodepool.yaml examples/shop.yaml
