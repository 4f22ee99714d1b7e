name: Rust
description: Installs the Rust that Cargo.toml names, and restores the job's build cache
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt --no-self-update
        rustup default "$version"
    - uses: Swatinem/rust-cache@v2
