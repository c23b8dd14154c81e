#!/usr/bin/env bash
# Installs the release $VERSION from $RELEASES, and decides whether its cache may be saved.
set -euo pipefail

fail() {
  echo "::error::$1" >&2
  exit 1
}

case $RUNNER_OS-$RUNNER_ARCH in
  Linux-X64 | Linux-ARM64 | macOS-X64 | macOS-ARM64) ;;
  *) fail "conta has no release for $RUNNER_OS on $RUNNER_ARCH" ;;
esac
case $CACHE in
  true) saves=true ;;
  # A later step may bring a token that this one cannot see, so auto cannot know and saves nothing.
  false | auto) saves=false ;;
  *) fail "the input cache must be true or false" ;;
esac

archive=$(echo "conta-$RUNNER_OS-$RUNNER_ARCH.tar.gz" | tr '[:upper:]' '[:lower:]')
folder=$(mktemp -d "$RUNNER_TEMP/conta.XXXXXX")
fetch() {
  curl -fsSL --retry 5 "$RELEASES/$VERSION/$1" || fail "cannot download $1 of $VERSION: set the input version to a release's tag"
}
fetch "$archive" > "$folder/$archive"
expected=${SHA256:-$(fetch SHA256SUMS | awk -v name="$archive" '$2 == name { print $1 }')}
found=$(openssl dgst -sha256 -r "$folder/$archive" | cut -c1-64)
[ "$found" = "$(echo "$expected" | tr '[:upper:]' '[:lower:]')" ] || fail "$archive has the SHA-256 $found, not ${expected:-one in SHA256SUMS}"
tar -xzf "$folder/$archive" -C "$folder" conta

echo "$folder" >> "$GITHUB_PATH"
if [ -n "$TOKEN" ]; then echo "CONTA_AUTH_TOKENS=${TOKEN//[$'\r\n']/;}" >> "$GITHUB_ENV"; fi
printf 'cache=%s\nfolder=%s\n' "$saves" "$("$folder/conta" cache dir)" >> "$GITHUB_OUTPUT"
