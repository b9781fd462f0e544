# shellcheck shell=sh disable=SC2154
lent=$2 branch=refs/heads/$3 message=$4 flatten=$5

# Nothing else runs here, so a lock is that of a git that was killed.
rm -f .git/index.lock .git/HEAD.lock ".git/$branch.lock"
# What is lent may have changed since the checkout was made.
mkdir -p .git/info
printf %s "$lent" | while IFS= read -r pattern; do
    grep -qsxF -e "$pattern" .git/info/exclude || printf '\n%s\n' "$pattern" >>.git/info/exclude
done
git add --all >&2

# The branch only moves forward. If the agent went back or elsewhere, its files count, not its history.
head=$(git rev-parse -q --verify 'HEAD^{commit}') || head=$tip
if [ "$flatten" = true ] || ! git merge-base --is-ancestor "$tip" "$head"; then
    head=$tip
fi
git diff-index --cached "$head" -- | untouched | sed 's/^:\([0-7]*\) [0-7]* \([0-9a-f]*\) [0-9a-f]* M/\1 \2/' |
    git update-index --index-info
tree=$(git write-tree) || exit "$broken"
if [ "$tree" != "$(git rev-parse "$head^{tree}")" ]; then
    head=$(git commit-tree --no-gpg-sign -p "$head" -m "$message" "$tree")
fi
git update-ref --no-deref -m belay "$branch" "$head" || exit "$broken"
git symbolic-ref HEAD "$branch"
rm -rf .git/MERGE_HEAD .git/CHERRY_PICK_HEAD .git/REVERT_HEAD .git/rebase-merge .git/rebase-apply .git/sequencer

echo "$head"
printf '%s\n^%s\n' "$head" "$tip" | git pack-objects --revs --stdout -q || exit "$broken"
