# Each target installs what it needs into .venv, at the versions in requirements.lock.
# With MIXEDBOOK_ENV set to an environment of your own, it uses that and installs nothing.
PYTHON ?= python3
BIN := $(or $(MIXEDBOOK_ENV),.venv)/bin
installed = $(if $(MIXEDBOOK_ENV),,.venv/.with-$(1))

.PHONY: report example test lint lab bench lock clean

report: $(call installed,report)
	@"$(BIN)/mixedbook" build $(if $(PARAMS),--params "$$PARAMS") $(ARGS)

example: $(call installed,report)
	@"$(BIN)/mixedbook" analyze ChickWeight --out reports/example --title "Diet and the growth of chicks" \
		--formula "log(weight) ~ factor(Diet) * Time + I(Time^2) + (Time | Chick)" \
		--compare "log(weight) ~ Time + I(Time^2) + (Time | Chick)"

# The build fills the cache, so that tests on several workers do not each run the same chapter.
test: $(call installed,test)
	"$(BIN)/mixedbook" build --out build/report
	"$(BIN)/pytest" --numprocesses auto --dist loadfile $(ARGS)

lint: $(call installed,test)
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"

lab: $(call installed,lab)
	JUPYTER_PREFER_ENV_PATH=1 "$(BIN)/jupyter-lab" --LabApp.app_settings_dir=notebooks/.lab notebooks $(ARGS)

bench: $(call installed,bench)
	"$(BIN)/python" benchmarks/run.py $(ARGS)

lock: .venv/bin/uv
	.venv/bin/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock $(ARGS)

clean:
	rm -rf build dist

.venv/bin/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	test -f .venv/bin/activate || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check uv

.venv/.with-%: pyproject.toml requirements.lock | .venv/bin/uv
	.venv/bin/uv pip install --quiet --python .venv/bin/python --compile-bytecode \
		--constraints requirements.lock --editable ".$(patsubst %,[%],$(filter-out report,$*))"
	@touch $@
