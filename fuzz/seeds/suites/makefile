RUN = python3 -m pytest
include a/justfile
test: build
	cd b && $(RUN) -q
	sh run-tests.sh
