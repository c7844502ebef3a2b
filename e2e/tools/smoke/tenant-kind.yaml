# Stands in for a Flux kind that is installed after the policy for it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: syncs.smoke.kanon.io}
spec:
  group: smoke.kanon.io
  names: {kind: Sync, plural: syncs}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
