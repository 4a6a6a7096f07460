PYTHON ?= python3
BIN := .venv/bin
RUNNER ?= container
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup docs demo test test-quick test-full lint image image-debian corpus popular bench bench-tune bench-farm faults test-arm
.PHONY: histories test-windows test-libcxx test-cuda test-stack

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt \
		--editable '.[farm]' --group dev
	touch $@

demo: setup
	$(BIN)/python examples/demo.py

test: setup
	$(BIN)/pytest -n 3 --dist loadfile -m "not full"

test-quick: setup
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow and not full"

test-full: setup
	$(BIN)/pytest -n 3 --dist loadfile -m full

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

docs: setup
	$(BIN)/python docs/generate_reference.py

image:
	docker/make-standin-image.sh

image-debian:
	BASE=debian docker/make-standin-image.sh

corpus: setup
	$(BIN)/python -m benchmarks.corpus --runner $(RUNNER) $(LEVELS:%=--level %) $(PROJECTS)

popular: setup
	ALLWHEEL_IMAGE=$(or $(IMAGE),localhost/allwheel-standin-debian:latest) $(BIN)/python -m benchmarks.popular $(PROJECTS)

bench: setup
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.speed.cold
	ALLWHEEL_IMAGE=$(or $(IMAGE),localhost/allwheel-standin-debian:latest) \
		$(BIN)/python -m benchmarks.speed.against_published --tune --reorder-math
	$(BIN)/python -m benchmarks.speed.chart
	$(BIN)/python benchmarks/dashboard.py
	$(BIN)/python benchmarks/dashboard.py log
	$(BIN)/python benchmarks/kit.py
	$(BIN)/python -m benchmarks.plan
	$(BIN)/python benchmarks/mixed_page.py

bench-tune: setup
	$(BIN)/python -m benchmarks.speed.tune $(PROJECTS)
	$(BIN)/python -m benchmarks.speed.chart

faults: setup
	FAULT_BUILDS=50 FAULT_SEED=$(or $(SEED),1) $(BIN)/pytest -s tests/service/test_faults.py -k production
	FAULT_BUILDS=200 FAULT_SEED=$(or $(SEED),1) $(BIN)/pytest -s tests/service/test_faults_of_several.py

histories: setup
	HISTORIES=200 $(BIN)/pytest tests/service/upstream/test_histories.py

bench-farm: setup
	$(BIN)/python -m benchmarks.throughput $(BUILDS:%=--builds %) $(ARRANGEMENTS)

test-cuda: setup
	$(BIN)/pytest tests/*/test_cuda*.py tests/*/cuda_*.py

test-arm: setup
	(command -v podman && command -v mmdebstrap && command -v qemu-aarch64-static) || \
		(apt-get update && apt-get install -y --no-install-recommends podman runc mmdebstrap qemu-user-static)
	podman image exists localhost/allwheel-arm-test || tests/arm/make-image.sh localhost/allwheel-arm-test
	CONTAINERS_CONF=$(CURDIR)/tests/arm/containers.conf tests/arm/with-binfmt.sh $(BIN)/pytest -s tests/arm/pipeline.py

test-windows: setup
	tests/windows/set-up.sh
	$(BIN)/pytest -s tests/windows/under_wine.py

test-libcxx: setup
	dpkg -s clang libc++-dev libc++abi-dev >/dev/null || \
		(apt-get update && apt-get install -y --no-install-recommends clang libc++-dev libc++abi-dev)
	$(BIN)/pytest -s tests/kit/libcxx_check.py

test-stack: setup
	tests/stack/install-tools.sh $(CURDIR)/build/tools
	PATH=$$PATH:$(CURDIR)/build/tools/bin CI=1 $(BIN)/pytest --exitfirst --verbose --durations=0 tests/stack/manual.py
