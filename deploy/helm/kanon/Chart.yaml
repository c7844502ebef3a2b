apiVersion: v2
name: kanon
description: A Kubernetes policy engine that runs Kyverno's policies unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [policy, admission, kyverno]
