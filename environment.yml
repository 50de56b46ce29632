# conda env create -f environment.yml && conda activate rater-audit
name: rater-audit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - altair>=6
  - charset-normalizer>=3.3
  - defusedxml>=0.7
  - filelock>=3.12
  - ipykernel>=6.29
  - jinja2>=3.1
  - jupyterlab>=4.2
  - lazy-loader>=0.4
  - nbconvert-core>=7.16.6
  - numpy>=2
  - openpyxl>=3.1
  - pandas>=3
  - papermill>=2.6
  - pingouin>=0.6
  - pyarrow>=18
  - python-tzdata
  - scikit-learn>=1.5
  - scipy>=1.13
  - tomli-w>=1
  - vl-convert-python>=1.8,<2.0a0  # conda-forge would otherwise give a release candidate
  - pip
  - pip:
      - --editable .
