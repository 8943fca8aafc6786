// The shell scripts that run in an agent's sandbox. They need only git and the usual tools, and take all that varies
// as arguments or files.
//
// The copied objects are in a repository of their own, base.git, with an index of the files as they arrived. The
// workspace's repository borrows those objects. The diff is made from base.git, so it does not depend on what the agent
// commits, resets or configures, or on whether it deletes the workspace's .git.

export const WORKSPACE = '/workspace';
export const STATE_FOLDER = '/home/user/.fumehood-agent';
export const OMISSION_PREFIX = 'omitted: ';

/** Its arguments are the object format, two trees, HEAD's commit and branch, and then folders to make. */
export const UNPACK_SCRIPT = `set -eu
format=$1 working_tree=$2 staged_tree=$3 head=$4 branch=$5
shift 5
state=${STATE_FOLDER}
export GIT_CONFIG_GLOBAL=/dev/null
command -v git >/dev/null || { echo 'The template has no git. Build it on "base".' >&2; exit 1; }
cd ${WORKSPACE}
[ -z "$(ls -A)" ] || { echo 'The template has files in ${WORKSPACE}, which must be empty.' >&2; exit 1; }

git init --quiet --bare --template= --object-format="$format" $state/base.git
git init --quiet --template= --object-format="$format" .
for repository in $state/base.git .git; do
  mkdir -p $repository/info $repository/hooks
  cp $state/exclude $repository/info/
  [ ! -s $state/shallow ] || cp $state/shallow $repository/
done
echo $state/base.git/objects >.git/objects/info/alternates
echo "$working_tree" >$state/tree
echo "$head" >$state/head

# Each part is removed once it is read, so that the pack never takes its room twice.
for part in $state/pack-*; do cat "$part"; rm "$part"; done | git --git-dir=$state/base.git index-pack --stdin >/dev/null
git --git-dir=$state/base.git --work-tree=. -c checkout.workers=0 read-tree -u --reset "$working_tree"

[ -z "$branch" ] || git symbolic-ref HEAD "$branch"
[ -z "$head" ] || git update-ref --no-deref "\${branch:-HEAD}" "$head"
cp -p $state/base.git/index .git/index
git read-tree --reset "$staged_tree"
mkdir -p -- "$@"
`;

/** It prints the patch. A line of its stderr that starts with `OMISSION_PREFIX` says what the patch may lack. */
export const DIFF_SCRIPT = `set -eu
state=${STATE_FOLDER}
tree=$(cat $state/tree)
export GIT_CONFIG_GLOBAL=/dev/null
# /tmp has room of its own, so this works when the workspace is full.
scratch=$(mktemp -d /tmp/fumehood-diff.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
report() { head -n 5 | cut -c 1-300 | sed "s|^|${OMISSION_PREFIX}$1|" >&2; }
cd ${WORKSPACE}

git rev-list --max-count=1 --abbrev-commit --all --not HEAD $(cat $state/head) -- 2>/dev/null |
  report 'what is on another branch or in the stash, such as the commit '
git worktree list --porcelain 2>/dev/null | sed -n 's/^worktree //p' | grep -v -E '^${WORKSPACE}(/|$)' |
  report 'what is in the worktree '
git ls-files -z --stage --cached --ignored --exclude-standard 2>/dev/null | grep -z -v '^160000 ' | cut -z -f 2- >"$scratch/forced"

export GIT_DIR=$state/base.git GIT_WORK_TREE=${WORKSPACE} GIT_INDEX_FILE="$scratch/index"
export GIT_OBJECT_DIRECTORY="$scratch" GIT_ALTERNATE_OBJECT_DIRECTORIES=$state/base.git/objects
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.quotePath GIT_CONFIG_VALUE_0=true
cp -p $state/base.git/index "$scratch/"

# Git skips the files of a repository that the agent has made in the workspace, unless the index has an entry in its
# folder. So each such folder gets an entry for a file that does not exist, which "git add" then removes. A file that
# such a folder has replaced must leave the index first.
git diff-files --raw | grep -E '^:[0-9]+ (160000|000000) ' | cut -f 2 | git update-index --force-remove --stdin
entry=$(printf '100644 %s\\t' "$(git hash-object -w --stdin </dev/null)")
for _level in 1 2 3 4 5 6 7 8; do
  git ls-files --others --exclude-standard | grep -E '/"?$' >"$scratch/inner" || break
  sed -E "s|/(\\"?)$|/.fumehood-absent\\\\1|; s|^|$entry|" "$scratch/inner" | git update-index --index-info
done

# A file that git can't take, such as one that can't be read, must not cost the user all the others.
git -c core.safecrlf=false add --all --ignore-errors 2>"$scratch/errors" || [ $? = 1 ] || { cat "$scratch/errors" >&2; exit 1; }
git update-index -z --add --remove --stdin <"$scratch/forced" 2>/dev/null ||
  xargs -0 -n 1 git update-index --add --remove -- <"$scratch/forced" 2>>"$scratch/errors" || true
sed -n -E 's/^(error|warning): //p' "$scratch/errors" | report 'what git could not take: '

# A file that is tracked though it is ignored seems deleted once it is moved, because it is only ignored in its new place.
if git diff-index --cached --find-renames --diff-filter=D --name-only "$tree" | git check-ignore --no-index --stdin >"$scratch/gone" 2>/dev/null; then
  git ls-files --others --ignored --exclude-standard | awk -F / 'NR == FNR { names[$NF]; next } $NF in names' "$scratch/gone" - |
    report 'an ignored file that has the name of a deleted one: '
fi

git diff-index --cached --find-renames --binary --full-index "$tree"
`;
