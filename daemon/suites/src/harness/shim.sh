#!/bin/sh
# Stands in for a test runner, and starts it so that it writes a report.

name=${0##*/}
shims=$BELAY_SUITE/bin
# What a test starts in its turn is not the suite's runner, and must not report.
PATH=:$PATH:
while case $PATH in *":$shims:"*) true ;; *) false ;; esac do
    PATH=${PATH%%":$shims:"*}:${PATH#*":$shims:"}
done
PATH=${PATH#:}
PATH=${PATH%:}

# The report exists before the runner starts, so that one which exits early leaves it empty.
begin() {
    number=1
    until mkdir "$BELAY_SUITE/reports/$number" 2>/dev/null; do
        [ -d "$BELAY_SUITE/reports/$number" ] || exit 125
        number=$((number + 1))
    done
    report=$BELAY_SUITE/reports/$number.$1
    : >"$report"
    unset npm_config_script_shell pnpm_config_script_shell
}

begin_pytest() {
    begin pytest
    export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junit-xml=$report${BELAY_ONLY:+ -k $BELAY_ONLY}"
}

if [ "$name" = script-shell ]; then
    # Only for programs that exist, since scripts ask whether they do.
    for runner in cargo go python python3 pytest py.test node jest vitest mocha; do
        if command -v "$runner" >/dev/null && [ ! -e "$shims/$runner" ]; then
            ln -sf "$0" "$shims/$runner"
        fi
    done
    PATH=$shims:$PATH
    if grep -qs '^script-shell' .npmrc; then exec bash "$@"; fi
    exec /bin/sh "$@"
fi

case " $* " in
*" --version "* | *" --help "* | *" --collect-only "* | *" --listTests "*) exec "$name" "$@" ;;
esac

case "$name $* " in
"cargo test "*)
    shift
    case " $* " in *" --no-fail-fast "*) ;; *) set -- --no-fail-fast "$@" ;; esac
    if [ -n "$BELAY_ONLY" ]; then
        case " $* " in *" -- "*) set -- "$@" "$BELAY_ONLY" ;; *) set -- "$@" -- "$BELAY_ONLY" ;; esac
    fi
    exec cargo test "$@"
    ;;
"go test -C "* | "go test"*" -c "*) ;;
"go test "*)
    shift
    begin go
    go test -json -count=1 ${BELAY_ONLY:+-run "$BELAY_ONLY"} "$@" >"$report"
    code=$?
    case " $* " in *" -json "*) cat "$report" ;; esac
    exit "$code"
    ;;
"pytest "* | "py.test "*) begin_pytest ;;
"python -m pytest "* | "python3 -m pytest "*)
    begin_pytest
    # As when pipx or uv installed it, in an environment of its own.
    if ! "$name" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("pytest"))' &&
        command -v pytest >/dev/null; then
        shift 2
        PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" exec pytest "$@"
    fi
    ;;
"python -m unittest "* | "python3 -m unittest "*)
    shift 2
    begin unittest
    set -- "$BELAY_SUITE/unittest_report.py" "$report" "$@" ${BELAY_ONLY:+-k "$BELAY_ONLY"}
    ;;
"jest "*)
    begin jest
    set -- "$@" --json --outputFile="$report" ${BELAY_ONLY:+-t "$BELAY_ONLY"}
    ;;
"vitest "*)
    begin vitest
    set -- "$@" --reporter=default --reporter=junit --outputFile.junit="$report" ${BELAY_ONLY:+-t "$BELAY_ONLY"}
    ;;
"mocha "*)
    begin mocha
    set -- "$@" --reporter xunit --reporter-options output="$report" ${BELAY_ONLY:+--fgrep "$BELAY_ONLY"}
    ;;
"node "*"--test-reporter-destination"*) ;;
"node --test "* | "node "*" --test "*)
    if node -e 'process.exit(require("node:test/reporters").junit ? 0 : 1)' 2>/dev/null; then
        begin node
        # Reporters and destinations pair up in order.
        case " $* " in *" --test-reporter"*) ;; *) set -- --test-reporter=spec "$@" ;; esac
        set -- --test-reporter=junit --test-reporter-destination="$report" --test-reporter-destination=stdout "$@"
    fi
    ;;
esac
exec "$name" "$@"
