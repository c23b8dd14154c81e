#!/usr/bin/env bash
# Installs the release $VERSION from $RELEASES, and decides whether its cache may be saved.
set -euo pipefail

case $CACHE in
  true) saves=true ;;
  # A later step may bring a token that this one cannot see, so auto cannot know and saves nothing.
  false | auto) saves=false ;;
  *)
    echo "::error::the input cache must be true or false" >&2
    exit 1
    ;;
esac

# On Windows, bash and the runner spell paths in different ways.
for_bash() { if [ "$RUNNER_OS" = Windows ]; then cygpath -u "$1"; else echo "$1"; fi; }
for_runner() { if [ "$RUNNER_OS" = Windows ]; then cygpath -w "$1"; else echo "$1"; fi; }

prefix=$(mktemp -d "$(for_bash "$RUNNER_TEMP")/conta.XXXXXX")
PATH=$PATH:$prefix/bin PREFIX=$prefix CONTA_RELEASES=$RELEASES CONTA_VERSION=$VERSION \
  CONTA_SHA256=$SHA256 CONTA_BUILD=${BUILD:-deno} sh "$(dirname "$(for_bash "$0")")/../../../install.sh"
folder=$("$prefix/bin/conta" cache dir)

for_runner "$prefix/bin" >>"$GITHUB_PATH"
if [ -n "$TOKEN" ]; then echo "CONTA_AUTH_TOKENS=${TOKEN//[$'\r\n']/;}" >>"$GITHUB_ENV"; fi
printf 'cache=%s\nfolder=%s\n' "$saves" "$folder" >>"$GITHUB_OUTPUT"
