# micromamba create -f environment.yml && micromamba activate caal && make figures VENV=
# The libraries come by pip, at the versions that make installs, since conda-forge trails their latest releases.
name: caal
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - make
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[notebooks,cluster,text,peers,test]
