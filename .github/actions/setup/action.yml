name: Set up conta
description: Installs a checked release of conta, and on request caches what it downloads.

inputs:
  version:
    description: The release's tag. By default the tag that this action is used at.
    default: ""
  build:
    description: deno, or bun, which starts sooner. A container with musl always gets Bun's.
    default: deno
  sha256:
    description: The archive's SHA-256, for those who do not want to trust the release's SHA256SUMS.
    default: ""
  releases:
    description: The URL under which <version>/<archive> is found. By default this action's repository.
    default: ""
  pins:
    description: The pin lists that key the cache, as a glob.
    default: "**/conta.sha256"
  token:
    description: A value for CONTA_AUTH_TOKENS, which the later steps then have.
    default: ""
  cache:
    description: >-
      true saves what conta downloads in the Actions cache. Other branches and pull requests can
      read that cache, so give it only for public data.
    default: "false"

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        VERSION: ${{ inputs.version || github.action_ref }}
        BUILD: ${{ inputs.build }}
        SHA256: ${{ inputs.sha256 }}
        RELEASES: ${{ inputs.releases || format('{0}/{1}/releases/download', github.server_url, github.action_repository) }}
        TOKEN: ${{ inputs.token }}
        CACHE: ${{ inputs.cache }}
      run: bash "$GITHUB_ACTION_PATH/install.sh"
    - if: steps.install.outputs.cache == 'true'
      uses: actions/cache@v6
      with:
        path: ${{ steps.install.outputs.folder }}
        # A cache is never updated, so with no pin list each run needs a key of its own.
        key: conta-${{ runner.os }}-${{ hashFiles(inputs.pins) || format('run-{0}-{1}', github.run_id, github.run_attempt) }}
        restore-keys: conta-${{ runner.os }}-
