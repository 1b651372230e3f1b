# Each target sets up what it needs in .venv, from the pinned requirements in envs/.
PYTHON ?= python3
CORES ?= 8
TEST_CORES ?= 2
VENV := .venv
BIN := $(VENV)/bin
SNAKEMAKE = $(BIN)/snakemake --cores $(CORES)

.PHONY: figures test lint docs verify report accept bench pins clean

figures: $(VENV)/requirements.installed
	$(SNAKEMAKE)

test: $(VENV)/requirements-dev.installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(TEST_CORES) --dist loadgroup

lint: $(VENV)/requirements-dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

# The manual, in site/. It starts afresh, since Sphinx warns only of the pages that it reads.
docs: $(VENV)/requirements-docs.installed
	rm -rf site docs/api
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site . site
	@echo "Open site/index.html"

# Regenerate everything, and compare it with the committed numbers.
verify: $(VENV)/requirements.installed
	$(SNAKEMAKE) --forceall verify

# Every run writes report.html. This one succeeds even if a claim fails.
report: $(VENV)/requirements.installed
	$(SNAKEMAKE) claims

# After a deliberate change to config.yaml: make its settings those of the committed figures.
accept: $(VENV)/requirements.installed
	$(SNAKEMAKE) accept
	$(SNAKEMAKE)

BENCHMARKS ?= forecast theory robustness robustness_losses covariance learning_curve \
	formulations solvers logistic losses solver_scaling \
	message_passing lepskii_speed lepskii_quality lepskii_real replica replica_quality classifier \
	structure gaps selection reading interfaces public_tables
bench: $(VENV)/requirements-bench.installed
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

# Pin what pyproject.toml adds, and keep the other pins. UPGRADE=--upgrade renews them all. Needs uv.
PIN = uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate -q \
	$(UPGRADE)
pins:
	$(PIN) -o envs/requirements.txt
	$(PIN) --extra dev -c envs/requirements.txt -o envs/requirements-dev.txt
	$(PIN) --extra bench -c envs/requirements.txt -o envs/requirements-bench.txt
	$(PIN) --extra docs -c envs/requirements-dev.txt -o envs/requirements-docs.txt

clean:
	rm -rf results .snakemake report.html site docs/api

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' \
		|| { echo "spectrisk needs Python 3.11 to 3.14, as in: make PYTHON=python3.14" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: envs/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --requirement $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
