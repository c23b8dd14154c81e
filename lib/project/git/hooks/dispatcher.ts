// The shell script behind every hook and the filter. git runs those very often, so it is the script
// that decides whether conta needs to start.

/** In git's shared folder, where no commit reaches. */
export const DISPATCHER_FILE = "info/conta.sh";

/** Its path, as shell code. In a submodule, git 2.39 may have set a variable that `rev-parse` refuses. */
export const DISPATCHER_PATH =
  `"$(unset GIT_INTERNAL_SUPER_PREFIX; git rev-parse --git-common-dir)/${DISPATCHER_FILE}"`;

export const HOOKS = [
  "post-index-change",
  "post-checkout",
  "post-merge",
  "post-rewrite",
  "post-applypatch",
  "post-commit",
  "prepare-commit-msg",
  "pre-applypatch",
  "pre-push",
];

/** Starts each line that the filter adds to conta.toml. */
export const WITNESS_MARK = "# conta status: ";

/**
 * In a working tree's git folder, while git's index may lack the date or the size of conta.toml.
 * `git sparse-checkout` runs the filter only if it has both.
 */
export const REFRESH_FILE = "conta/refresh";

/** What `conta hooks witness` prints to stop git. */
export const REFUSAL = "refuse";

export const DISPATCHER = `#!/bin/sh
# Written by "conta hooks install". Its arguments: the hook file that calls it or else "config",
# the hook's name or "filter", git's process id, and git's own arguments to the hook.
caller=$1 event=$2 git_pid=$3
shift 3
unset GIT_INTERNAL_SUPER_PREFIX
refresh=\${GIT_DIR:-.git}/${REFRESH_FILE}
set -f
IFS='
'

# Sets "command" to the git command that is running, and "words" to that and its arguments.
read_command() {
  command='' words='' skip=yes known=''
  if ! line=$(tr '\\0' '\\n' 2>/dev/null <"/proc/$git_pid/cmdline"); then
    # This does not tell a space in an argument from one between two.
    line=$(ps -ww -o args= -p "$git_pid" 2>/dev/null | tr ' ' '\\n')
    known=$(git --list-cmds=builtins)
  fi
  # A list of paths can be too long to pass on.
  [ \${#line} -lt 16000 ] || line=$(printf '%.16000s' "$line")
  for word in $line; do
    if [ -n "$command" ]; then
      words=$words$IFS$word
    elif [ -n "$skip" ]; then
      skip=''
    else
      case $word in
      -c | -C | --git-dir | --work-tree | --namespace | --config-env) skip=yes ;;
      -*) ;;
      *) case $IFS\${known:-$word}$IFS in *"$IFS$word$IFS"*) command=$word words=$word ;; esac ;;
      esac
    fi
  done
  [ -z "$known" ] || [ "$command" != rebase ] || words=$words$IFS--from-ps
}

# Whether git's index has a line that starts so in a file of that name, and HEAD has none.
is_newly_staged() {
  git --no-literal-pathspecs grep -q --cached "^$1" -- "$2" "*/$2" &&
    ! git --no-literal-pathspecs grep -q "^$1" HEAD -- "$2" "*/$2" 2>/dev/null
}

# Prints what conta has to say to this git command, which may run the filter many times.
ask_witness() {
  started=$({ cut -d ' ' -f 22 "/proc/$git_pid/stat" || ps -o lstart= -p "$git_pid"; } 2>/dev/null)
  key="$git_pid $started $1."
  memo=\${GIT_DIR:-.git}/conta/witness-\${#1}
  answer=$(cat "$memo" 2>/dev/null)
  if [ "\${answer#"$key"}" = "$answer" ]; then
    answer=$key$(conta hooks witness -- "$1" "$words" </dev/null)
    { printf '%s' "$answer" >"$memo"; } 2>/dev/null
  fi
  printf '%s' "\${answer#"$key"}"
}

if [ "$event" = filter ]; then
  [ -z "$CONTA_IN_GIT" ] && command -v conta >/dev/null && read_command || command=''
  # None of these stores what it reads.
  case $command in
  status | diff | checkout | switch | merge | rebase | cherry-pick | revert | sparse-checkout)
    notes=$(ask_witness "$1")
    [ "$notes" != ${REFUSAL} ] || exit 1
    if [ -n "$notes" ]; then
      printf '%s\\n' "$notes"
      # git now drops the file's size from its index.
      touch "$refresh" 2>/dev/null
    fi
    ;;
  esac
  # A tool may have applied the output of "git diff" to the file.
  if grep -qs '^${WITNESS_MARK}' -- "$1" &&
    ! git cat-file blob "HEAD:$1" 2>/dev/null | grep -q '^${WITNESS_MARK}'; then
    exec sed '/^${WITNESS_MARK}/d'
  fi
  exec cat
fi

# A git that has hooks in its configuration has run conta from there.
is_due() {
  [ "$caller" = config ] || ! git hook list "$event" 2>/dev/null | grep -q '^conta-'
}

# git runs pre-push for a dry run too.
is_dry_run() {
  read_command
  dry='' skip=''
  for word in $words; do
    [ -z "$skip" ] || word=''
    skip=''
    # From "ps", any later word could be part of a value.
    case $word in --push-option* | -o* | -[!-]*o*) [ -z "$known" ] || break ;; esac
    case $word in
    --dry-run) dry=yes ;;
    --no-dry*) dry='' ;;
    --push-option | --repo | --receive-pack | --exec) skip=yes ;;
    --*) ;;
    -*)
      # What follows "o", in this word or else the next, is its value.
      case \${word%%o*} in *n*) dry=yes ;; esac
      [ "$word" != "\${word%%o*}o" ] || skip=yes
      ;;
    esac
  done
  [ "$command$dry" = pushyes ]
}

# A push can start in a bare repository, in git's own folder, or anywhere with --git-dir.
enter_work_tree() {
  [ -e .git ] && [ "$(git rev-parse --absolute-git-dir)" = \\
    "$(git --git-dir=.git rev-parse --absolute-git-dir)" ] && return
  # For a submodule, the list has only git's folder.
  for tree in $(git worktree list --porcelain | sed -n 's/^worktree //p'
    git rev-parse --show-toplevel 2>/dev/null); do
    [ -e "$tree/.git" ] && cd "$tree" && unset GIT_DIR GIT_WORK_TREE && return
  done
  echo 'conta: uploading the pinned files needs a working tree: run "git worktree add"' >&2
  return 1
}

if [ "$event" = pre-push ]; then
  refs=$(cat)
  [ -n "$refs" ] || exit 0
  ! is_dry_run || exit 0
  if is_due; then
    printf '%s\\n' "$refs" | (enter_work_tree && conta hooks run pre-push all -- "$@") || exit 1
  fi
  # git-lfs installs no hook where there is one, and would then push pointers with no content.
  if [ -f "$caller" ] && ! grep -qs 'git.lfs' "$caller" "$caller.before-conta" &&
    [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] && command -v git-lfs >/dev/null &&
    git config filter.lfs.clean >/dev/null; then
    printf '%s\\n' "$refs" | git lfs pre-push "$@" || exit 1
  fi
  exit 0
fi

[ -z "$CONTA_IN_GIT" ] || exit 0
if [ "$event" = prepare-commit-msg ] || [ "$event" = pre-applypatch ]; then
  if is_newly_staged '${WITNESS_MARK}' conta.toml; then
    echo 'conta: conta.toml is staged with lines that only "git diff" shows: run "git add" on it' >&2
  elif is_newly_staged '<<<<<<< ' conta.sha256; then
    echo 'conta: conta.sha256 still has conflicts: "conta status" shows how to settle them' >&2
  else
    exit 0
  fi
  exit 1
fi

read_command
case $event in
post-index-change)
  if [ -e "$refresh" ] &&
    CONTA_IN_GIT=1 git --no-literal-pathspecs add --refresh -- '*conta.toml' >/dev/null 2>&1; then
    # Any other command may write the index again, as it had read it.
    case $command in status | diff | add | checkout | switch) rm -f "$refresh" ;; esac
  fi
  case $1$command in
  1checkout | 1switch)
    # Only post-checkout can make git fail. But where hooks are committed, this commit may lack it.
    [ "$caller" != config ] && ! grep -qs conta.sh "$(dirname "$caller")/post-checkout" || exit 0
    ;;
  1* | 0apply | 0reset | 0checkout-index | 0sparse-checkout | 0mv) ;;
  *) exit 0 ;;
  esac
  ;;
post-rewrite) [ "$1" = rebase ] || exit 0 ;;
post-commit)
  # The commonest case of a rebase that goes straight on. It spares a start of conta for each commit.
  steps=\${GIT_DIR:-.git}/rebase-merge
  [ "$command" = rebase ] && [ ! -e "$steps/stopped-sha" ] &&
    read -r next 2>/dev/null <"$steps/git-rebase-todo" &&
    case $next$IFS$(tail -n 1 "$steps/done") in "pick "*"$IFS"pick*) exit 0 ;; esac
  ;;
esac
# Tools that check a commit set unstaged changes aside by a checkout, and bring them back with no hook.
[ -z "$_PRE_COMMIT_SKIP_POST_CHECKOUT" ] || exit 0
if [ -n "$GIT_INDEX_FILE" ] && [ "$event$3" != post-checkout1 ]; then
  case $command in checkout | restore) exit 0 ;; esac
fi
is_due || exit 0

cut_short() {
  echo 'conta did not run to its end, so the pinned files have not followed: run "conta sync"' >&2
  exit 1
}
trap cut_short INT
CONTA_GIT_COMMAND=$words conta hooks run "$event" all -- "$@" </dev/null && exit 0
[ $? -lt 126 ] || cut_short
exit 1
`;
