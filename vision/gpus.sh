#!/usr/bin/env bash
# Spread each model over this machine's GPUs with DDP, one seed after another. Run it again to resume.
#   vision/gpus.sh vision/imagenet.toml --data imagenet/ --out out/
exec torchrun --standalone --nproc-per-node "${PROCESSES:-gpu}" --no-python dynamics train "$@"
