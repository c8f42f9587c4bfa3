#!/usr/bin/env bash
# Give each seed a Slurm job with one GPU, and wait for them. A job that reaches its time limit is requeued.
#   vision/slurm.sh vision/imagenet.toml --data imagenet/ --out out/ --slurm-option partition=gpu
exec dynamics train --slurm --slurm-option gres=gpu:1 --slurm-option cpus-per-task=16 \
    --slurm-option mem=64G --slurm-option time=1440 "$@"
