apiVersion: v2
name: fumehood
description: Runs code written by AI agents, each run in a single-use hardened container
type: application
version: 0.1.0
appVersion: 0.1.0
# A container's appArmorProfile came with this version.
kubeVersion: ">=1.30.0-0"
