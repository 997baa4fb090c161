# Publishes the package, the image and the chart of a version tag. docs/design/releasing.md says how to make one.
name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+*']

permissions: {}

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  checks:
    permissions:
      contents: read
    uses: ./.github/workflows/checks.yaml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
    outputs:
      image: ${{ steps.names.outputs.image }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: '24'
          package-manager-cache: false
      - name: Name the version and the image
        id: names
        run: |
          {
            echo "version=${GITHUB_REF_NAME#v}"
            echo "image=ghcr.io/${GITHUB_REPOSITORY,,}"
          } >>"$GITHUB_OUTPUT"
      - run: npm ci
      - name: Check the versions, and build the package, the chart and the manifests
        env:
          IMAGE: ${{ steps.names.outputs.image }}
        run: npx tsx scripts/release.ts "$GITHUB_REF_NAME" "$IMAGE" "$RUNNER_TEMP/release/assets"
      - name: Build the image, and run a workflow in it
        env:
          IMAGE: ${{ steps.names.outputs.image }}
          VERSION: ${{ steps.names.outputs.version }}
        run: |
          docker build --file deploy/Dockerfile --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$VERSION" .
          test "$(docker run --rm "$IMAGE:$VERSION" skillwave --version)" = "$VERSION"
          docker run --rm --network none "$IMAGE:$VERSION" skillwave run config/workflows/three_waves.yaml
          docker save --output "$RUNNER_TEMP/release/image.tar" "$IMAGE:$VERSION"
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: ${{ runner.temp }}/release
          if-no-files-found: error
          retention-days: 7

  # The one job that may write. It runs no code of the repository or of its dependencies.
  publish:
    needs: [checks, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.build.outputs.image }}
      VERSION: ${{ needs.build.outputs.version }}
    steps:
      - name: Refuse a version that is released
        run: |
          released=$(gh release list --exclude-drafts --limit 1000 --json tagName --jq '.[].tagName')
          if grep --quiet --line-regexp --fixed-strings "$GITHUB_REF_NAME" <<<"$released"; then
            echo "::error::$GITHUB_REF_NAME is released, and runs pin its image. Release a new version."
            exit 1
          fi
      - uses: actions/download-artifact@v8
        with:
          name: release
      - name: Push the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker load --input image.tar
          docker push "$IMAGE:$VERSION"
      - name: Push the chart
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "assets/skillwave-chart-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Create the release
        run: |
          flags=(--verify-tag --generate-notes --title "Skillwave $VERSION")
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" assets/*
