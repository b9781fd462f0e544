# shellcheck shell=sh disable=SC2154
say() {
    [ -z "$2" ] || { echo "$1"; exit; }
}
# By an index of its own, which has no file marked as unchanged.
staged=$(git diff-index --cached --name-only "$tip" --)
scratch=$(mktemp -d)
export GIT_INDEX_FILE="$scratch/index"
git -c core.splitIndex=false read-tree "$tip"
git -c core.splitIndex=false update-index -q --ignore-submodules --refresh || true
git diff-files --ignore-submodules >"$scratch/changed"
untouched <"$scratch/changed" >"$scratch/untouched"
changed=$(grep -vxF -f "$scratch/untouched" "$scratch/changed" | cut -f 2)
added=$(git ls-files --others --exclude-standard 2>"$scratch/warnings")
# Git only warns of a directory that it cannot read.
closed=$(grep 'could not open directory' "$scratch/warnings" || true)
commits=$(git rev-list -1 --all --not "$tip")
rm -r "$scratch"

files=$changed${changed:+
}$added${added:+
}$staged
say "changes that are not on its branch, such as to ${files%%
*}" "$files"
say "a stash or commits that are not on its branch, such as $commits" "$commits"
say "a directory that git cannot read" "$closed"
