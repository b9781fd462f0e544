# shellcheck shell=sh disable=SC2034,SC2154
set -eu
tip=$1
export GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD" GIT_NO_REPLACE_OBJECTS=1 GIT_OPTIONAL_LOCKS=0 LC_ALL=C
command -v git >/dev/null || { echo "git is not on the sandbox's PATH" >&2; exit 1; }
git() {
    command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.safecrlf=false "$@"
}
[ -d .git ] && [ ! -L .git ] && git cat-file -e "$tip^{tree}" && git ls-files >/dev/null || exit "$broken"

# Of a raw diff, the lines of the files whose bytes are as they were. Git takes such a file for changed
# if it was committed with CRLF before .gitattributes called it text.
untouched() (
    lines=$(grep -e '^:100644 100644 ' -e '^:100755 100755 ') || exit 0
    printf '%s\n' "$lines" | cut -f 2 | git hash-object --no-filters --stdin-paths | {
        while IFS= read -r line <&3 && read -r blob; do
            case $line in :??????" "??????" $blob "*) printf '%s\n' "$line" ;; esac
        done
    } 3<<END
$lines
END
)
