VENV := .venv
PIP := $(VENV)/bin/python -m pip
# The directories are listed too, so that a deleted definition triggers a rebuild.
INTERFACE_SOURCES := CMakeLists.txt package.xml setup.py $(shell find action cmake msg srv)

export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
export ROS_DOMAIN_ID ?= 0
# The environment brings its own ROS, which must not mix with a sourced one.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH _ROS_WHEELS_BOOTSTRAP_COMPLETE
# Without cached bytecode, each of the many processes would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
MAKEFLAGS += --no-print-directory

# Prints the requirements that the Python expression $(1) selects from pyproject.toml's table `project`.
list_requirements = $(VENV)/bin/python -c "import pathlib, tomllib; \
	project = tomllib.loads(pathlib.Path('pyproject.toml').read_text())['project']; print(*$(1), sep='\n')"

.PHONY: demo test install install-test
demo: install
	$(VENV)/bin/cvae-dmp demo

test: install-test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --num-workers 2
	$(VENV)/bin/lint-imports --no-cache
	$(VENV)/bin/python -m pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder  # many tests wait for an arm

# Two jobs: pybullet compiles while the other libraries download and the interfaces build.
install:
	@tools/create_venv.sh $(VENV) "$(PYTHON)"
	@$(MAKE) --silent --jobs 2 $(VENV)/.pybullet

install-test: install
	@$(MAKE) --silent $(VENV)/.extras

# --find-links reuses the wheel of an earlier run.
$(VENV)/.pybullet-wheel: pyproject.toml
	echo "Compiling pybullet in the background. This takes several minutes, the first time only."
	mkdir -p $(VENV)/wheels
	$(call list_requirements,(r for r in project['dependencies'] if r.startswith('pybullet'))) > $@.txt
	$(PIP) wheel --quiet --no-deps --find-links $(VENV)/wheels --wheel-dir $(VENV)/wheels --requirement $@.txt
	echo "pybullet is compiled."
	touch $@

$(VENV)/.libraries: pyproject.toml constraints.txt
	echo "Installing PyTorch and the other libraries. This downloads about 3 GB, the first time only."
	$(call list_requirements,(r for r in project['dependencies'] if not r.startswith('pybullet'))) > $@.txt
	$(PIP) install --quiet --constraint constraints.txt --requirement $@.txt
	touch $@

# An editable install: the commands run the checkout's Python files.
$(VENV)/.interfaces: pyproject.toml $(INTERFACE_SOURCES) | $(VENV)/.libraries
	echo "Building the ROS interfaces."
	$(PIP) install --quiet --no-deps --editable .
	echo "The ROS interfaces are built."
	touch $@

$(VENV)/.pybullet: $(VENV)/.pybullet-wheel | $(VENV)/.interfaces
	$(PIP) install --quiet --no-index --find-links $(VENV)/wheels --requirement $<.txt
	touch $@

$(VENV)/.extras: pyproject.toml constraints.txt
	echo "Installing ur_rtde and the test tools."
	$(call list_requirements,(r for extra in project['optional-dependencies'].values() for r in extra)) > $@.txt
	$(PIP) install --quiet --constraint constraints.txt --requirement $@.txt
	touch $@
