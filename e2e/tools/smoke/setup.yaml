# A namespace to work in, and a cluster-scoped kind to generate.
apiVersion: v1
kind: Namespace
metadata: {name: kanon-smoke}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: firewallrules.smoke.kanon.io}
spec:
  group: smoke.kanon.io
  names: {kind: FirewallRule, plural: firewallrules}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kanon-smoke:generate
  labels: {rbac.kyverno.io/aggregate-to-background-controller: "true"}
rules:
  - apiGroups: [smoke.kanon.io]
    resources: [firewallrules]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kanon-smoke:clean-up
  labels: {rbac.kyverno.io/aggregate-to-cleanup-controller: "true"}
rules:
  - apiGroups: [smoke.kanon.io]
    resources: [firewallrules]
    verbs: [get, list, watch, delete]
