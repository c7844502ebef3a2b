# What every overlay needs, and none includes: deleting this deletes every policy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../crds
  - resources.yaml
patches:
  - target:
      kind: CustomResourceDefinition|Namespace
    patch: |
      kind: any
      metadata:
        name: any
        annotations:
          kustomize.toolkit.fluxcd.io/prune: disabled
