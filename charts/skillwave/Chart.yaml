apiVersion: v2
name: skillwave
description: Runs workflows of LLM agents, each step in a pod with just the skills it needs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.30.0-0'
