# Lets the cleanup controller delete ConfigMaps, and gives one three seconds to live.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kyverno:cleanup-controller:configmaps
  labels:
    rbac.kyverno.io/aggregate-to-cleanup-controller: "true"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, delete]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scratch
  labels:
    cleanup.kyverno.io/ttl: 3s
