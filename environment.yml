# The dependencies are listed once, in pyproject.toml.
name: mixedbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.15
  - pip
  - make
  - pip:
      - --constraint requirements.lock
      - --editable .[lab,test]
