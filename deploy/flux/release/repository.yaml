apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: kanon
  namespace: flux-system
spec:
  # Where you serve the `charts` folder of the release files.
  url: https://charts.example.com/kanon
  interval: 1h
