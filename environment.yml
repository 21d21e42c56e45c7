# For the paper's detector, which is not on PyPI:
#   conda env create -f environment.yml && conda activate orgtrl && pip install PATH_OF_THE_CHECKOUT
name: orgtrl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.10
  - torchvision
  - detectron2
  - setuptools<81  # detectron2 imports pkg_resources
  - spacy
  - spacy-model-en_core_web_lg
  - openjdk
  - git
  - pip
