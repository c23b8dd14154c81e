#!/bin/sh
# Installs a release of conta for this machine, checked against the release's SHA256SUMS.
#
#   CONTA_RELEASES  the URL under which <version>/<archive> is found
#   CONTA_VERSION   a tag such as v0.2.0; by default the latest
#   CONTA_BUILD     deno (the default) or bun; a system with musl always gets Bun's
#   CONTA_SHA256    the archive's hash, in place of the release's own list
#   PREFIX          it goes in $PREFIX/bin, by default ~/.local/bin
set -eu

fail() {
  printf 'conta: %s\n' "$1" >&2
  exit 1
}

download() {
  if command -v curl >/dev/null; then
    curl -fsSL --retry 5 -o "$work/$1" "$from/$1"
  else
    wget -q -O "$work/$1" "$from/$1"
  fi || fail "cannot download $1 of $version: give the tag of a release as the version"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -c1-64
}

# In a function, so that a script that was cut off on its way to sh does nothing.
main() {
  # The release workflow fills this in, in the copy that it publishes.
  published_at=
  releases=${CONTA_RELEASES:-$published_at}
  [ -n "$releases" ] || fail "set CONTA_RELEASES, such as https://github.com/OWNER/conta/releases/download"
  version=${CONTA_VERSION:-latest}
  from=$releases/$version
  [ "$version" != latest ] || from=${releases%/download}/latest/download

  program=conta
  case $(uname -s) in
    Linux) system=linux ;;
    Darwin) system=macos ;;
    MINGW* | MSYS* | CYGWIN*) system=windows program=conta.exe ;;
    *) fail "there is no release for $(uname -s)" ;;
  esac
  case $system-$(uname -m) in
    *-x86_64 | *-amd64) platform=$system-x64 ;;
    linux-aarch64 | linux-arm64 | macos-arm64) platform=$system-arm64 ;;
    *) fail "there is no release for $system on $(uname -m)" ;;
  esac
  case ${CONTA_BUILD:-deno} in
    deno) archive=conta-$platform.tar.gz ;;
    bun) archive=conta-bun-$platform.tar.gz ;;
    *) fail "the build must be deno or bun" ;;
  esac
  hint=
  if [ $system = linux ] && ldd --version 2>&1 | grep -qi musl; then
    archive=conta-bun-$platform-musl.tar.gz
    hint=" (on Alpine, it needs: apk add libstdc++)"
  fi

  # Beside the target, since the temporary folder may not allow programs to run.
  folder=${PREFIX:-$HOME/.local}/bin
  mkdir -p "$folder"
  work=$(mktemp -d "$folder/.conta-install.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM
  download "$archive"
  expected=${CONTA_SHA256:-}
  if [ -z "$expected" ]; then
    download SHA256SUMS
    expected=$(tr -d '\r*' <"$work/SHA256SUMS" | awk -v name="$archive" '$2 == name { print $1 }')
  fi
  found=$(sha256 "$work/$archive")
  [ "$found" = "$(printf %s "$expected" | tr A-F a-f)" ] ||
    fail "$archive has the SHA-256 $found, not ${expected:-one in SHA256SUMS}"

  (cd "$work" && tar -xzf "$archive" "$program")
  started=$("$work/$program" --version) || fail "$archive does not start on this machine$hint"
  mv -f "$work/$program" "$folder/$program"
  printf 'installed %s as %s\n' "$started" "$folder/$program"
  case :$PATH: in
    *:"$folder":*) ;;
    *) printf 'add %s to your PATH\n' "$folder" ;;
  esac
}

main
