apiVersion: v2
name: knowsvc
description: An OpenAI-compatible server that says whether the model knows its answer.
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
