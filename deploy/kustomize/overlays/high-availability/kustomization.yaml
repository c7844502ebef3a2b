# Every webhook replica answers requests. Of the others, one works and one stands by.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../all
  - resources.yaml
replicas:
  - {name: kyverno-admission-controller, count: 3}
  - {name: kyverno-background-controller, count: 2}
  - {name: kyverno-cleanup-controller, count: 2}
  - {name: kyverno-reports-controller, count: 2}
