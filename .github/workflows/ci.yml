name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  DOTNET_NOLOGO: 1
  DOTNET_CLI_TELEMETRY_OPTOUT: 1

defaults:
  run:
    shell: bash

jobs:
  suite:
    name: Lint and test on Linux
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: |
            6.0.x
            8.0.x
            9.0.x
            10.0.x
      - run: rustup update stable
      - run: cargo install --locked cargo-nextest
      - run: .ci/run
        env:
          MAY_SKIP: shared_data,root

  natives:
    name: Test and build on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
            platforms: linux-x64 linux-arm64 linux-musl-x64 linux-musl-arm64
            targets: aarch64-unknown-linux-gnu x86_64-unknown-linux-musl aarch64-unknown-linux-musl
          - os: macos-15
            platforms: osx-arm64 osx-x64
            targets: x86_64-apple-darwin
          - os: windows-2025
            platforms: win-x64 win-arm64
            targets: aarch64-pc-windows-msvc
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: |
            8.0.x
            10.0.x
      - run: rustup update stable
      - run: rustup target add ${{ matrix.targets }}
      - name: Install the cross tools
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild
          echo "$RUNNER_TEMP/zig/bin" >> "$GITHUB_PATH"
      - name: Run the unit tests
        run: cargo test --locked --package memory-introspect --lib
      - name: Run the xUnit sample
        run: |
          cargo build --locked --package memory-introspect
          dotnet test dotnet/samples/LeakTests --configuration Release
      - run: cargo xtask natives ${{ matrix.platforms }}
      - run: cargo xtask pack --prebuilt artifacts/runtimes
      - uses: actions/upload-artifact@v4
        with:
          name: runtimes-${{ matrix.os }}
          path: artifacts/runtimes
          if-no-files-found: error

  pack:
    name: Pack all platforms
    needs: natives
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - uses: actions/download-artifact@v4
        with:
          pattern: runtimes-*
          merge-multiple: true
          path: artifacts/runtimes
      - run: rustup update stable
      - run: cargo xtask pack all --prebuilt artifacts/runtimes
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: artifacts/*.*nupkg
          if-no-files-found: error

  use:
    name: Use the packages on ${{ matrix.os }}
    needs: pack
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: |
            8.0.x
            10.0.x
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: artifacts
      - name: An app captures itself, and the tool reads what it saved
        run: |
          dotnet nuget add source "$GITHUB_WORKSPACE/artifacts"
          PackedVersion=$(dotnet msbuild dotnet/src/Memory.Introspect -getProperty:Version)
          export PackedVersion
          dotnet run --project tests/package_app --framework net10.0 -- Auto | tee app.txt
          grep -q 'Walk: 1234 markers' app.txt
          test "$(grep -c 'names Marker' app.txt)" = 2
          dotnet tool install Memory.Introspect.Native.Tool --version "$PackedVersion" --tool-path tools
          tools/dotnet-introspect gcdump report tests/package_app/own.gcdump --json | grep Marker
