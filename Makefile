PYTHON ?= python3
BIN := .venv/bin
FOLDERS := dashboards fpga lab models nodes orchestrator scenarios simulator solvers southbound state
# mypy, import-linter and editors cannot follow pyproject.toml's folder mapping, so they get links.
LINKS := $(addprefix nfweave/,$(FOLDERS))
KERNELS := $(shell grep -rl --include='*.py' '^@kernel' $(FOLDERS))
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

C_FILES = $(shell find nodes tests -name '*.[ch]') $(wildcard fpga/board/harness/*)
# Left in their order, as xdist would put the files of a few long tests last.
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder $(PYTEST_FLAGS)

.PHONY: demo lab calibrate synthesis setup python node board clang fuzz test test-all lint lint-python lint-others format constraints reference clean

demo: python ## Plan an example, and write its report to out/
	$(BIN)/nfweave plan scenarios/regional-isp.yaml --out out

lab: python node ## Send real traffic through a chain, on this machine
	@tools/system-packages lab
	$(BIN)/nfweave lab tour

setup: python node board .venv/.dev .venv/.compiled ## Everything that the tests need
	@tools/system-packages browser
	@tools/system-packages lab
	@tools/system-packages postgresql
	@tools/system-packages prometheus
	@tools/system-packages verilog

python: .venv/.installed .venv/.kernels $(LINKS) ## Python's part of the set-up

node: python ## Build the DPDK node
	@tools/system-packages node
	@$(BIN)/nfweave node build >/dev/null

board: python ## Build the virtual FPGA board
	@tools/system-packages board
	@$(BIN)/nfweave fpga build >/dev/null

clang:
	@tools/system-packages clang

test: setup
	$(PYTEST) -m "not alone and not slow"
	$(BIN)/pytest -m "alone and not slow" tests/solvers

test-all: test clang ## Also the slow tests, and the node's again under ASan and UBSan
	$(PYTEST) -m "slow and not alone"
	$(BIN)/pytest -m "slow and alone"
	NFWEAVE_NODE_VARIANT=sanitized $(PYTEST) tests/nodes --ignore tests/nodes/test_fuzzers.py

fuzz: node clang .venv/.dev ## Ten minutes for each parser
	NFWEAVE_FUZZ_SECONDS=600 $(BIN)/pytest --numprocesses auto -rP tests/nodes/test_fuzzers.py

lint: node board clang .venv/.dev
	@tools/system-packages verilog
	@$(MAKE) --no-print-directory --jobs 2 --output-sync lint-python lint-others

lint-python:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-others:
	$(BIN)/python -m nfweave.fpga.lint
	@clang-format --dry-run -Werror $(C_FILES)
	run-clang-tidy -quiet -p "$$(dirname "$$($(BIN)/nfweave node build)")"

format: .venv/.dev clang
	@clang-format -i $(C_FILES)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

constraints: $(BIN)/uv ## Pin the dependencies again
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

reference: python ## Write the files that come from the code, and from the register map
	$(BIN)/python -m tools.reference
	$(BIN)/python -m nfweave.fpga.registers
	$(BIN)/python -m nfweave.models.p4.reference

calibrate: node ## Measure the catalogue's server figures again. Keep the machine quiet meanwhile
	$(BIN)/nfweave calibrate --out models/calibrated.yaml

synthesis: python .venv/.dev ## Find the catalogue's FPGA figures again. It takes over an hour
	@tools/system-packages board
	@tools/system-packages verilog
	$(BIN)/nfweave fpga synth --out models/synthesised.yaml

clean:
	rm -rf .venv out build *.egg-info $(LINKS)

$(BIN)/uv:
	@PYTHON=$(PYTHON) tools/system-packages python
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	@touch $@

.venv/.dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	@touch $@

# Numba's cache misses a change to a kernel that another file's kernel calls.
.venv/.kernels: $(KERNELS) | $(BIN)/uv
	@find $(FOLDERS) -name '*.nb[ic]' -delete
	@touch $@

.venv/.compiled: .venv/.installed .venv/.kernels
	@echo "Compiling the kernels"
	@$(BIN)/nfweave plan example:regional-isp --time-limit 1s >/dev/null 2>&1
	@touch $@

$(LINKS):
	@ln -sfn ../$(notdir $@) $@
