#!/usr/bin/env bash
# Train on this machine's cores, with seeds side by side. Run it again to resume.
#   vision/cpu.sh vision/tiny_imagenet.toml --data tiny-imagenet/ --out out/
exec dynamics train --device cpu "$@"
