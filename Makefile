# Each target installs the Debian and Python packages that it needs. `make help` lists them.

VENV ?= .venv
JOBS ?= $(shell nproc)

BIN := $(abspath $(VENV))/bin
CHECK := build/check
INSTALL_PACKAGES := scripts/install_packages.sh
CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.cc' '*.h'))

.PHONY: build test test-cpp test-python lint format help check-configure check-build

build: ## Build the library and optimize-egraph in build/release
	@$(INSTALL_PACKAGES) build
	cmake --preset release --log-level=WARNING
	cmake --build build/release -j $(JOBS)

test: test-cpp test-python ## Run every test

test-cpp: check-build
	ctest --test-dir $(CHECK) -j $(JOBS) --output-on-failure --no-tests=error

test-python: check-build
	TAUTOMER_BUILD_DIR=$(abspath $(CHECK)) PYTHONPATH=$(abspath $(CHECK))/python \
	  $(BIN)/python -m pytest -o pythonpath=. --durations=10

lint: check-configure ## Run clang-format, ruff, mypy and clang-tidy
	@$(INSTALL_PACKAGES) lint
	@echo clang-format-19 && clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	run-clang-tidy-19 -p $(CHECK) -j $(JOBS) -quiet -source-filter '.*/Unity/.*'

format: $(VENV)/requirements.txt ## Format all code
	@$(INSTALL_PACKAGES) lint
	@clang-format-19 -i $(CXX_FILES)
	$(BIN)/ruff format

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

check-configure: $(VENV)/requirements.txt
	@$(INSTALL_PACKAGES) build test
	cmake --preset check --log-level=WARNING -DPython_EXECUTABLE=$(BIN)/python

check-build: check-configure
	cmake --build $(CHECK) -j $(JOBS)

# The copy records what has been installed.
$(VENV)/requirements.txt: requirements.txt
	@$(INSTALL_PACKAGES) test
	test -x $(BIN)/python || python3 -m venv $(VENV)
	test -x $(BIN)/uv || { $(BIN)/python -m ensurepip && $(BIN)/python -m pip install -q uv==0.13.15; }
	$(BIN)/uv pip install -q --python $(BIN)/python -r $<
	cp $< $@
