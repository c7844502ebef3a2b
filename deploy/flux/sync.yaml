# dependsOn can only name the same kind, so the HelmRelease gets a Kustomization that waits for it.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: kanon
  namespace: flux-system
spec:
  interval: 10m
  sourceRef:
    kind: GitRepository
    name: flux-system
  # Where your repository holds the `release` folder, outside the path that Flux bootstraps.
  path: ./infrastructure/kanon
  prune: true
  wait: true
  timeout: 5m
---
# Ready once every policy is in force. Tenants' Kustomizations can depend on it in turn.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: policies
  namespace: flux-system
spec:
  interval: 10m
  dependsOn:
    - name: kanon
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./policies
  prune: true
  wait: true
  timeout: 5m
