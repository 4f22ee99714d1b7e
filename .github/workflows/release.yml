name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

env:
  CHART: karpenter-provider-hetzner

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the tag, the workspace and the chart agree
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          expect() {
            [[ $2 == "$version" ]] || { echo "::error::The tag says $version, but $1 is $2"; exit 1; }
          }
          expect "the workspace's version" "$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)"
          expect "the chart's version" "$(yq .version "charts/$CHART/Chart.yaml")"
          expect "the chart's appVersion" "$(yq .appVersion "charts/$CHART/Chart.yaml")"
          printf 'version=%s\nimage=ghcr.io/%s/karpenter-hetzner\n' "$version" "${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  ci:
    needs: names
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml

  dependencies:
    needs: names
    permissions:
      contents: read
    uses: ./.github/workflows/dependencies.yml

  image:
    needs: [names, ci, dependencies]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      attestations: write
      contents: read
      id-token: write
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v4
      - uses: sigstore/cosign-installer@v4.1.2
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v7
        id: push
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: GIT_COMMIT=${{ github.sha }}
          labels: |
            org.opencontainers.image.licenses=Apache-2.0
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.version=${{ env.VERSION }}
          provenance: mode=max
          sbom: true
          # It gets its tag last, so that the tag never names an unsigned image.
          outputs: type=image,name=${{ env.IMAGE }},push=true,push-by-digest=true,name-canonical=true
      - name: Check that each SBOM lists the crates
        env:
          DIGEST: ${{ steps.push.outputs.digest }}
        run: |
          docker buildx imagetools inspect "$IMAGE@$DIGEST" --format '{{json .SBOM}}' |
            jq --exit-status '[.["linux/amd64", "linux/arm64"] | ["kube", "rustls", "tokio"] - [.SPDX.packages[].name]] == [[], []]'
      - name: Sign
        env:
          DIGEST: ${{ steps.push.outputs.digest }}
        run: cosign sign --yes --recursive "$IMAGE@$DIGEST"
      - uses: actions/attest@v4
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
          create-storage-record: false
      - name: Tag
        env:
          DIGEST: ${{ steps.push.outputs.digest }}
        run: docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE@$DIGEST"

  chart:
    needs: [names, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      attestations: write
      contents: read
      id-token: write
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v5
        with:
          version: v4.2.0
      - uses: sigstore/cosign-installer@v4.1.2
      # Helm and cosign read Docker's login too.
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Package the chart with the image's address
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' "charts/$CHART/values.yaml"
          helm package "charts/$CHART" --destination "$RUNNER_TEMP"
          helm template "$RUNNER_TEMP/$CHART-$VERSION.tgz" --set clusterName=release |
            grep --fixed-strings "$IMAGE:$VERSION"
      - name: Push and sign
        id: push
        run: |
          helm push "$RUNNER_TEMP/$CHART-$VERSION.tgz" "oci://$IMAGE/charts" 2>&1 | tee "$RUNNER_TEMP/pushed"
          digest=$(grep --only-matching --perl-regexp '^Digest: \Ksha256:\w{64}$' "$RUNNER_TEMP/pushed")
          cosign sign --yes "$IMAGE/charts/$CHART@$digest"
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
      - uses: actions/attest@v4
        with:
          subject-name: ${{ env.IMAGE }}/charts/${{ env.CHART }}
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
          create-storage-record: false
