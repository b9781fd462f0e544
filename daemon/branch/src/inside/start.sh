# shellcheck shell=sh disable=SC2034,SC2154
set -eu
tip=$1
export GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD" GIT_NO_REPLACE_OBJECTS=1 GIT_OPTIONAL_LOCKS=0 LC_ALL=C
command -v git >/dev/null || { echo "git is not on the sandbox's PATH" >&2; exit 1; }
git() {
    command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.safecrlf=false "$@"
}
[ -d .git ] && [ ! -L .git ] && git cat-file -e "$tip^{tree}" && git ls-files >/dev/null || exit "$broken"
