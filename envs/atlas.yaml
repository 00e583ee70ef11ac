# A conda environment with the workflow and all that it needs. From the checkout:
#   conda env create --file envs/atlas.yaml
name: audio-atlas
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - ..
