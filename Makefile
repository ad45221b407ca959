# A thin front for CMake. Each target first installs the Debian packages that it lacks.

MODEL ?= Qwen/Qwen3-0.6B Qwen/Qwen2.5-0.5B-Instruct HuggingFaceTB/SmolLM2-135M-Instruct
JOBS ?= $(shell nproc)

BUILD_PACKAGES := g++ cmake ninja-build pkg-config ca-certificates libcli11-dev libcurl4-openssl-dev libedit-dev \
                  libfmt-dev libhwloc-dev libpcre2-dev libutf8proc-dev nlohmann-json3-dev
TEST_PACKAGES := libgtest-dev libgmock-dev python3
CHECK_PACKAGES := git clang-format clang-tidy python3-venv qemu-user
VENV := build/venv

.PHONY: all run test lint check check-all clean
.NOTPARALLEL:

all:
	@tools/install_packages.sh $(BUILD_PACKAGES)
	@test -f build/build.ninja || cmake -B build -G Ninja --log-level=WARNING >&2
	@cmake --build build -j $(JOBS) --target quern >&2

run: all
	@tools/run_first_served.sh build/quern '$(MODEL)' $(ARGS)

test:
	@tools/install_packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES)
	cmake -B build -G Ninja --log-level=WARNING -DQUERN_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS)
	ctest --test-dir build -j $(JOBS) --output-on-failure

$(VENV)/%.installed: tools/%.txt
	@tools/install_packages.sh $(CHECK_PACKAGES)
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

lint: test $(VENV)/requirements.installed
	tools/lint.sh build $(VENV)/bin

check: lint
	tools/check_other_cpus.sh build

check-all: check $(VENV)/requirements-transformers.installed
	tools/check_against_others.sh build $(VENV)/bin/python

clean:
	rm -rf build
