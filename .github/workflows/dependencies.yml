name: Dependencies

on:
  push:
    branches: [main]
  pull_request:
  # An advisory can appear without any change of ours.
  schedule:
    - cron: "23 5 * * *"
  workflow_call:

permissions:
  contents: read

jobs:
  deny:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: rust
        run: sed -n 's/^rust-version = "\(.*\)"$/version=\1/p' Cargo.toml >>"$GITHUB_OUTPUT"
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: ${{ steps.rust.outputs.version }}
          arguments: --locked
          command: check
