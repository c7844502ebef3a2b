# For the API server whose requests are judged, after the base: the controllers' accounts and roles.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../all
patches:
  - target:
      kind: Deployment|Service
    patch: |
      {$patch: delete, kind: any, metadata: {name: any}}
