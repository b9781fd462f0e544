#!/bin/sh
# Arguments: the shim, the unittest reporter, lines that prepare, the suite's directory, its line, a filter.
# The suite's output goes to stderr. Stdout gets each report as NUL, its kind, NUL, its content.

top=$PWD
BELAY_SUITE=$(mktemp -d) || exit 125
export BELAY_SUITE BELAY_ONLY="$6"
mkdir "$BELAY_SUITE/bin" "$BELAY_SUITE/reports" || exit 125
printf '%s' "$1" >"$BELAY_SUITE/script-shell"
printf '%s' "$2" >"$BELAY_SUITE/unittest_report.py"
chmod +x "$BELAY_SUITE/script-shell"

export CI=true NO_COLOR=1 CARGO_TERM_COLOR=never npm_config_update_notifier=false
export CARGO_NET_OFFLINE=true GOPROXY=off UV_OFFLINE=1 npm_config_offline=true
# Python then reads no __pycache__, which a step could have filled with anything.
export PYTHONPYCACHEPREFIX="$BELAY_SUITE/bytecode"
unset FORCE_COLOR
# A cache that the host has yet to make cannot be made from here.
[ -w "$GOCACHE" ] || unset GOCACHE

if (eval "$3") >&2; then : >"$BELAY_SUITE/reports/0.prepared"; fi
cd "./$4" || exit

dir=$PWD
while :; do
    for venv in "$dir/.venv" "$dir/venv" "$dir/env" "$dir/.env"; do
        if [ -f "$venv/pyvenv.cfg" ]; then
            export VIRTUAL_ENV="$venv" PATH="$venv/bin:$PATH" UV_NO_SYNC=1
            break 2
        fi
    done
    case $dir in "$top"/*) dir=${dir%/*} ;; *) break ;; esac
done
# A package under src/ is to be tested as it is here, whether or not some copy of it is installed.
for package in src/*/__init__.py; do
    if [ -f "$package" ] && [ ! -f src/__init__.py ]; then
        export PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}"
    fi
    break
done

# This reaches a pytest that is started by its path, past the shims.
export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --continue-on-collection-errors --maxfail=0 -o junit_family=xunit1 --junit-xml=$BELAY_SUITE/reports/0.pytest"
# A package manager puts node_modules/.bin ahead of the shims, and this shell puts them back.
export npm_config_script_shell="$BELAY_SUITE/script-shell" pnpm_config_script_shell="$BELAY_SUITE/script-shell"

"$BELAY_SUITE/script-shell" -c "$5" >&2
code=$?
number=0
while :; do
    for report in "$BELAY_SUITE/reports/$number".*; do
        [ -f "$report" ] || continue
        printf '\000%s\000' "${report##*.}"
        tr -d '\000' <"$report"
    done
    number=$((number + 1))
    [ -d "$BELAY_SUITE/reports/$number" ] || exit "$code"
done
