# What ./dev lint needs, apart from the rest so that a first build does not wait for it.
name: towline-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22  # its built-in headers
  - clang-tools=22
  - mypy
  - python=3.12
  - ruff
