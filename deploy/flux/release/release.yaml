# In the namespace of its source, so that the reference crosses none.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: kanon
  namespace: flux-system
spec:
  interval: 10m
  releaseName: kyverno
  targetNamespace: kyverno
  storageNamespace: kyverno
  install:
    createNamespace: true
  chart:
    spec:
      chart: kanon
      version: 0.1.x
      sourceRef:
        kind: HelmRepository
        name: kanon
  values:
    admissionController:
      replicas: 3
