# Written by `cargo regenerate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- cleanuppolicies.kyverno.io.yaml
- clustercleanuppolicies.kyverno.io.yaml
- clusterephemeralreports.reports.kyverno.io.yaml
- clusterpolicies.kyverno.io.yaml
- clusterpolicyreports.wgpolicyk8s.io.yaml
- clusterreports.openreports.io.yaml
- deletingpolicies.policies.kyverno.io.yaml
- ephemeralreports.reports.kyverno.io.yaml
- generatingpolicies.policies.kyverno.io.yaml
- globalcontextentries.kyverno.io.yaml
- imagevalidatingpolicies.policies.kyverno.io.yaml
- mutatingpolicies.policies.kyverno.io.yaml
- namespaceddeletingpolicies.policies.kyverno.io.yaml
- namespacedgeneratingpolicies.policies.kyverno.io.yaml
- namespacedimagevalidatingpolicies.policies.kyverno.io.yaml
- namespacedmutatingpolicies.policies.kyverno.io.yaml
- namespacedvalidatingpolicies.policies.kyverno.io.yaml
- policies.kyverno.io.yaml
- policyexceptions.kyverno.io.yaml
- policyexceptions.policies.kyverno.io.yaml
- policyreports.wgpolicyk8s.io.yaml
- reports.openreports.io.yaml
- updaterequests.kyverno.io.yaml
- validatingpolicies.policies.kyverno.io.yaml
