# The tag must equal `rust-version` in Cargo.toml, which .ci/image checks.
FROM --platform=$BUILDPLATFORM docker.io/library/rust:1.100-bookworm AS source
RUN cargo install --locked cargo-auditable@0.7.7
ARG TARGETARCH
# The C library and the certificates end up in the image, so they are brought up to date.
RUN case "$TARGETARCH" in \
      amd64) cpu=x86_64 compiler=gcc-x86-64-linux-gnu ;; \
      arm64) cpu=aarch64 compiler=gcc-aarch64-linux-gnu ;; \
      *) echo "cannot build for $TARGETARCH: use amd64 or arm64" >&2; exit 1 ;; \
    esac \
 && if [ "$cpu" = "$(uname -m)" ]; then cross=; else cross="$compiler libc6-dev-$TARGETARCH-cross"; fi \
 && apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates libc6-dev $cross \
 && rustup target add "$cpu-unknown-linux-gnu"
WORKDIR /source
COPY . .

FROM source AS build-pod-autoscaler
RUN .ci/image-files "$TARGETARCH" /image pod-autoscaler

FROM scratch AS pod-autoscaler
COPY --from=build-pod-autoscaler /image/ /
USER 65532:65532
ENTRYPOINT ["/pod-autoscaler"]

FROM source AS build
# The compiler gets it as an environment variable.
ARG GIT_COMMIT
RUN .ci/image-files "$TARGETARCH" /image

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENTRYPOINT ["/karpenter-hetzner"]
