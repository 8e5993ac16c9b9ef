CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
CACHE := $(or $(ROWCAST_CACHE),$(HOME)/.cache/rowcast)

# Each build names the whole workspace, so that all of them share one set of dependencies.
WORKSPACE := --locked --workspace $(if $(filter docker,$(SERVERS)),--features rowcast-tests/docker)
MYSQL_VERSIONS ?= 8.0 8.4 9 5.7 mariadb-10.11 mariadb-11.8
# The other end-to-end tests, and the skipped ones, use SQL or settings that only MySQL 8 and later have.
PORTABLE_TESTS := cases:: charsets:: generator:: stock::ddl:: cascades:: resync:: verify:: held_tables:: inspect:: \
	debezium::differential:: debezium::take_over:: \
	--skip cascades::generated:: --skip a_hold_is_loud --skip will_not_send --skip statements_logged_for_another

PYTHON_PINS := tests/python/requirements.txt tests/python/requirements-lint.txt
PYTHON_TOOLS := $(CACHE)/lint-$(firstword $(shell cat $(PYTHON_PINS) | cksum))
UI_TOOLS := $(CACHE)/ui-lint-$(firstword $(shell cksum tests/ui/package.json))
SHELLCHECK := $(or $(shell command -v shellcheck),$(CACHE)/shellcheck/bin/shellcheck)
SHELL_SCRIPTS := .ci/run deploy/dist deploy/validate fuzz/run tests/installed tests/needs

.PHONY: help demo test test-all simulate servers golden chaos soak bench bench-rows bench-scale bench-cascades lint lint-format lint-rust lint-python \
	lint-ui lint-shell lint-deploy dist package test-installed fuzz charsets needs needs-for-tests debug-build

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

demo: needs ## Watch rows go from MySQL to decoded Avro records (KEEP=1 keeps the servers up)
	@[ -x $(TARGET)/demo/demo ] || echo "The first run compiles rowcast and downloads its servers, which takes about 4 minutes on two cores."
	$(CARGO) build $(WORKSPACE) --profile demo --bin rowcast --bin demo
	@$(TARGET)/demo/demo $(if $(filter-out 0,$(KEEP)),--keep)

test: needs-for-tests debug-build ## Run the unit and end-to-end tests (ARGS=NAME picks some; MYSQL_VERSION=NAME picks the server)
	$(CARGO) test $(WORKSPACE) --no-fail-fast -- $(ARGS)

simulate: ## Run the engine against model servers, with crashes (SEEDS=N runs more; SEED=N replays one)
	@tests/needs build
	$(if $(SEEDS),SIMULATION_SEEDS=$(SEEDS)) $(if $(SEED),SIMULATION_SEED=$(SEED)) \
		$(CARGO) test $(WORKSPACE) --test seeds -- $(if $(SEED),--nocapture) $(ARGS)

# Servers that are already up would be of one version, so these runs start their own.
test-all: needs-for-tests debug-build test-installed ## Run every test, slow ones included, and the chaos run, on each server (MYSQL_VERSIONS='NAME...' picks some)
	@unset ROWCAST_SERVERS; failed=; export SEED=$(or $(SEED),$$(date +%s)); \
	for version in $(MYSQL_VERSIONS); do \
		echo "MYSQL_VERSION=$$version"; export MYSQL_VERSION=$$version; \
		case $$version in 8* | 9*) tests= ;; *) tests='$(PORTABLE_TESTS)' ;; esac; \
		$(CARGO) test $(WORKSPACE) --no-fail-fast -- --include-ignored $(or $(ARGS),$$tests) \
			&& $(TARGET)/debug/chaos --seeds 1 || failed="$$failed $$version"; \
	done; \
	unset MYSQL_VERSION; \
	DEBEZIUM_VERSION=3.6 $(CARGO) test $(WORKSPACE) --test e2e -- debezium::differential || failed="$$failed Debezium-3.6"; \
	[ -z "$$failed" ] || { echo "tests failed on$$failed" >&2; exit 1; }

servers: debug-build ## Keep MySQL, Kafka and a registry up, for test runs to reuse
	@$(TARGET)/debug/servers

golden: debug-build ## Record each new case of tests/golden (ARGS='state RELEASE' records a release's own topics)
	@unset ROWCAST_SERVERS; $(TARGET)/debug/record $(ARGS)

chaos: debug-build ## Audit delivery under faults (ARGS='--seed N --seeds N --faults N --only TEXT --mysql stock')
	@$(TARGET)/debug/chaos $(ARGS)

soak: needs ## Watch memory, threads and file descriptors over twenty minutes of load (MINUTES=N)
	$(CARGO) build $(WORKSPACE) --release --bin rowcast --bin chaos
	@$(TARGET)/release/chaos --soak $(or $(MINUTES),20)

bench: needs ## Compare with a tuned Debezium (ARGS=--help lists the workloads and options)
	$(CARGO) build $(WORKSPACE) --release --bin rowcast --bin bench
	@DEBEZIUM_VERSION=$(or $(DEBEZIUM_VERSION),3.6) $(TARGET)/release/bench $(ARGS)

bench-rows: needs ## Time the decoding, casting and encoding of a row, with Criterion (ARGS=NAME picks some)
	$(CARGO) bench $(WORKSPACE) --bench rows -- $(ARGS)

bench-scale: needs ## Time a snapshot, verify and resync of 1 and 10 million rows (ARGS='--rows N ...')
	$(CARGO) build $(WORKSPACE) --release --bin rowcast --bin bench
	@$(TARGET)/release/bench scale $(ARGS)

bench-cascades: needs ## Time cascades to a child of 1 and 10 million rows (ARGS='--rows N ...'; needs Valgrind)
	$(CARGO) build $(WORKSPACE) --release --bin rowcast --bin bench
	@$(TARGET)/release/bench cascades $(ARGS)

lint: lint-format lint-python lint-ui lint-shell lint-rust ## Run the five checks below

lint-format: ## Check the Rust sources with rustfmt
	$(CARGO) fmt --all --check
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check

lint-python: $(PYTHON_TOOLS)/complete ## Check the Python sources with ruff and mypy
	$(PYTHON_TOOLS)/bin/ruff format --check
	$(PYTHON_TOOLS)/bin/ruff check
	$(PYTHON_TOOLS)/bin/mypy

lint-ui: $(UI_TOOLS)/complete ## Check the status page's sources with Biome and TypeScript
	$(UI_TOOLS)/node_modules/.bin/biome ci --error-on-warnings
	$(UI_TOOLS)/node_modules/.bin/tsc --project tests/ui

lint-shell: $(SHELLCHECK) ## Check the shell scripts with ShellCheck
	$(SHELLCHECK) $(SHELL_SCRIPTS)

lint-rust: ## Run Clippy on every target, the Docker harness and the fuzzers included
	@tests/needs build
	$(CARGO) clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(CARGO) clippy --locked --manifest-path fuzz/Cargo.toml --all-targets -- -D warnings

lint-deploy: ## Check the files in deploy/ and the workflow, each with its own tool
	deploy/validate

dist: ## Build the release tarball, whose binary needs only glibc 2.17
	@tests/needs micromamba
	@deploy/dist

test-installed: needs dist package ## Install the tarball and the .crate files outside the checkout, and run the demo with each
	$(CARGO) build $(WORKSPACE) --profile demo --bin demo
	@tests/installed

# It builds each crate again from its archive, which is too slow for `lint`.
package: ## Check that each crate builds from its own package, with no file from outside its folder
	@tests/needs build
	$(CARGO) package --locked --workspace --allow-dirty --exclude rowcast-tests --exclude rowcast-simulation

fuzz: ## Fuzz each parser for ten minutes (ARGS=TARGET picks some; SECONDS_EACH=N)
	@tests/needs fuzz
	fuzz/run $(ARGS)

charsets: ## Regenerate the charset tables from a server (MYSQL_URL=mysql://USER@HOST:PORT)
	$(if $(MYSQL_URL),,$(error Set MYSQL_URL=mysql://USER@HOST:PORT; `make servers` starts a server))
	@tests/needs build
	@$(CARGO) build $(WORKSPACE) --example charset_tables
	@$(TARGET)/debug/examples/charset_tables "$$MYSQL_URL" crates/casting/data/charsets.bin

needs:
	@tests/needs build servers

needs-for-tests:
	@tests/needs browser mariadb

# `cargo test` alone would not build the binary that the end-to-end tests run.
debug-build: needs
	$(CARGO) build $(WORKSPACE) --all-targets

$(PYTHON_TOOLS)/complete:
	@tests/needs python
	python3 -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet $(addprefix --requirement ,$(PYTHON_PINS))
	@touch $@

$(UI_TOOLS)/complete:
	@tests/needs node
	mkdir -p $(@D) && cp tests/ui/package.json $(@D)
	npm install --prefix $(@D) --silent --ignore-scripts --no-audit --no-fund
	@touch $@

$(CACHE)/shellcheck/bin/shellcheck:
	@tests/needs micromamba
	micromamba create --yes --quiet --override-channels -c conda-forge \
		--root-prefix $(CACHE)/micromamba-root --prefix $(CACHE)/shellcheck shellcheck=0.11
