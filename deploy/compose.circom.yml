# An overlay that gives every server the circom circuits in CIRCOM_DIR.

x-circom: &circom
  environment:
    PROOFYARD_CIRCOM: /circom
  volumes:
    - ${CIRCOM_DIR:?set it in .env to the absolute path of a folder of .zkey files}:/circom:ro

services:
  coordinator: *circom
  synth-node: *circom
  gpu-node: *circom
