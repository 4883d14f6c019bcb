# Each target installs the Debian and Python packages that it needs. `make help` lists them.

VENV ?= .venv
JOBS ?= $(shell nproc)
GRAPHS ?= 100000
FUZZ_SECONDS ?= 600
BENCH_FLAGS ?=

BIN := $(abspath $(VENV))/bin
CHECK := build/check
INSTALL_PACKAGES := scripts/install_packages.sh
CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.cc' '*.h'))

# Without cached bytecode, every import of PyTorch would compile it again.
unexport PYTHONDONTWRITEBYTECODE
# With relative paths, the release, check and wheel builds share their objects.
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build wheel demo test test-cpp test-python test-wheel soak sanitize sanitize-threads fuzz \
        bench bench-quick bench-build bench-egraph lint format help check-configure check-build asan-build

build: ## Build the library and optimize-egraph in build/release
	@$(INSTALL_PACKAGES) build
	cmake --preset release --log-level=WARNING
	cmake --build build/release -j $(JOBS)

wheel: $(VENV)/requirements.txt ## Build a wheel that holds its libraries, in dist
	@$(INSTALL_PACKAGES) build
	PATH="$(BIN):$$PATH" scripts/build_wheel.sh $(BIN)/python dist

demo: build ## Optimize a small Swin Transformer and verify the result
	build/release/bin/optimize-egraph examples/swin.pt2 -o build/swin.pt2 --html build/swin.html --verify

test: test-cpp test-python ## Run every test

test-cpp: check-build
	ctest --test-dir $(CHECK) -j $(JOBS) --output-on-failure --no-tests=error

test-python: check-build
	TAUTOMER_BUILD_DIR=$(abspath $(CHECK)) PYTHONPATH=$(abspath $(CHECK))/python \
	  $(BIN)/python -m pytest -o pythonpath=. --durations=10

test-wheel: $(VENV)/requirements.txt ## Install from a wheel and from git, and run what was installed
	@$(INSTALL_PACKAGES) build test
	tests/wheel/check.sh $(BIN)/python

soak: check-build ## Check the optimizer on 100,000 random graphs
	seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I @ sh -c \
	  'TAUTOMER_GRAPHS=$$(($(GRAPHS) / $(JOBS))) TAUTOMER_FIRST_SEED=$$((@ * $(GRAPHS) / $(JOBS))) \
	   $(CHECK)/tests/property/property_test --gtest_filter=Properties.*'

sanitize: asan-build ## Run the C++ tests with assertions, AddressSanitizer and UBSan
	ctest --test-dir build/asan -j $(JOBS) --output-on-failure --no-tests=error

sanitize-threads: ## Run Optimize on several threads under ThreadSanitizer
	@$(INSTALL_PACKAGES) build sanitize
	cmake --preset tsan --log-level=WARNING
	cmake --build build/tsan -j $(JOBS) --target property_test
	build/tsan/tests/property/property_test --gtest_filter='Threads.*'

fuzz: asan-build $(VENV)/requirements.txt ## Fuzz each reader for ten minutes
	$(BIN)/python fuzz/make_seeds.py build/corpus build/asan/bin/optimize-egraph
	ls build/corpus | xargs -P $(JOBS) -I @ build/asan/fuzz/fuzz_@ build/corpus/@ \
	  -max_total_time=$(FUZZ_SECONDS) -timeout=30 -verbosity=0 -artifact_prefix=build/@-

bench: bench-build ## Run every benchmark; writes build/results
	PYTHONPATH=$(abspath build/release/python) $(BIN)/python -m bench $(BENCH_FLAGS)

bench-quick: bench-build ## Time the pretrained models with and without Tautomer
	PYTHONPATH=$(abspath build/release/python) $(BIN)/python -m bench --parts pretrained

bench-egraph: $(VENV)/requirements.txt ## Time saturation beside egg and egglog; needs cargo
	@$(INSTALL_PACKAGES) build
	cmake --preset release --log-level=WARNING -DTAUTOMER_BUILD_BENCHMARKS=ON
	cmake --build build/release -j $(JOBS) --target saturate
	cargo build --release --locked --manifest-path bench/egraph/egg/Cargo.toml --target-dir build/egg
	$(BIN)/uv pip install -q --python $(BIN)/python -r bench/egraph/requirements.txt
	$(BIN)/python -m bench.egraph.saturation --tautomer build/release/bench/egraph/saturate \
	  --egg build/egg/release/saturate-egg

lint: check-configure ## Run clang-format, ruff, mypy and clang-tidy
	@$(INSTALL_PACKAGES) lint
	@echo clang-format-19 && clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	run-clang-tidy-19 -p $(CHECK) -j $(JOBS) -quiet -source-filter '(?!.*/nanobind-static).*/Unity/.*'

format: $(VENV)/requirements.txt ## Format all code
	@$(INSTALL_PACKAGES) lint
	@clang-format-19 -i $(CXX_FILES)
	$(BIN)/ruff format

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

bench-build: $(VENV)/requirements.txt
	@$(INSTALL_PACKAGES) build test bench
	cmake --preset release --log-level=WARNING -DPython_EXECUTABLE=$(BIN)/python \
	  -DTAUTOMER_BUILD_BENCHMARKS=ON -DTAUTOMER_BUILD_PYTHON=ON
	cmake --build build/release -j $(JOBS)

check-configure: $(VENV)/requirements.txt
	@$(INSTALL_PACKAGES) build test
	cmake --preset check --log-level=WARNING -DPython_EXECUTABLE=$(BIN)/python

check-build: check-configure
	cmake --build $(CHECK) -j $(JOBS)

asan-build:
	@$(INSTALL_PACKAGES) build sanitize
	cmake --preset asan --log-level=WARNING
	cmake --build build/asan -j $(JOBS)

# The copy records what has been installed.
$(VENV)/requirements.txt: requirements.txt
	@$(INSTALL_PACKAGES) test
	test -x $(BIN)/python || python3 -m venv $(VENV)
	test -x $(BIN)/uv || { $(BIN)/python -m ensurepip && $(BIN)/python -m pip install -q uv==0.13.15; }
	$(BIN)/uv pip install -q --python $(BIN)/python -r $< --override $<
	cp $< $@
